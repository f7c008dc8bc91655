"""Shows the pictures as a webcam, for Zoom, Meet and OBS."""

import sys
from fractions import Fraction
from typing import Any

import av

from layerflow.errors import OutputError
from layerflow.media.live.encoder import NOMINAL_FPS
from layerflow.media.live.output import Output
from layerflow.media.upright import Decoded, Shape, Upright

NAME = "virtualcam"
SQUARE = Fraction(1)
_OBS = "install OBS Studio, start and stop its virtual camera once, and close OBS"
ADVICE = {"darwin": _OBS, "win32": _OBS}.get(
    sys.platform,
    "install v4l2loopback, run `sudo modprobe v4l2loopback exclusive_caps=1` (Chrome needs that option), "
    "and close any program that writes to it",
)


def is_virtual_camera(text: str) -> bool:
    return text.partition(":")[0] == NAME


class VirtualCamera(Output[av.VideoFrame]):
    """`virtualcam`, or `virtualcam:DEVICE`. It has the size of the first picture."""

    def __init__(self, text: str) -> None:
        try:
            import pyvirtualcam
        except ImportError:
            raise OutputError(
                "the virtual camera needs an extra: pip install 'layerflow[virtualcam]'"
            ) from None
        self.name, self._device = text, text.partition(":")[2] or None
        self._library = pyvirtualcam
        self._camera: Any = None

    def write(self, frame: av.VideoFrame) -> None:
        try:
            if self._camera is None:
                self._camera = self._library.Camera(
                    frame.width, frame.height, NOMINAL_FPS, device=self._device
                )
                self._upright = Upright(Shape(frame.width, frame.height, SQUARE))
            # As RGB, since those who read a camera's YUV take it for BT.601.
            for picture in self._upright.convert(Decoded(frame, SQUARE, 0.0, 0.0)):
                self._camera.send(picture.rgb)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise OutputError(f"the virtual camera is missing or in use ({reason}): {ADVICE}") from error

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()
