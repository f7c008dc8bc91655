"""What a source yields."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Frame:
    rgb: np.ndarray
    """Height x width x 3, uint8, upright and contiguous. The source never touches it again."""
    time_s: float
    """From the start of the input. Always later than the frame before."""
    duration_s: float
