"""Makes docs/layers.jpg from the demo's generated scene."""

from pathlib import Path

import cv2
import numpy as np

import layerflow
from layerflow.effects import make_effect
from layerflow.scenes import finger_scene


def main() -> None:
    *_, result = layerflow.segment(frame.rgb for frame in finger_scene(42))
    panels = [make_effect(name)(result)[20:340, 130:450] for name in ("none", "mask", "blur", "flow")]
    gap = np.full((320, 6, 3), 255, np.uint8)
    row = np.hstack(
        [part for panel in panels for part in (gap, np.broadcast_to(np.atleast_3d(panel), (320, 320, 3)))][1:]
    )
    cv2.imwrite(str(Path(__file__).parents[1] / "docs/layers.jpg"), row[..., ::-1])


if __name__ == "__main__":
    main()
