"""Lists and opens this machine's webcams."""

import logging
import re
import sys
from dataclasses import dataclass

import av
from av.container import InputContainer

from layerflow.errors import InputError

log = logging.getLogger("layerflow")
PREFIX = "camera:"
FORMAT = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
USUAL_SIZE, USUAL_FPS = (1280, 720), 30.0


@dataclass(frozen=True)
class Camera:
    number: int
    name: str
    device: str  # as FFmpeg opens it


def is_camera(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,3}|/dev/video[0-9]+|/dev/v4l/.+", text)) or text.startswith(PREFIX)


def list_cameras() -> list[Camera]:
    try:
        devices = av.enumerate_input_devices(FORMAT)
    except av.FFmpegError:  # How a system without any may answer.
        return []
    if FORMAT == "v4l2":
        cameras = [Camera(int(d.name.removeprefix("/dev/video")), d.description, d.name) for d in devices]
        return sorted(cameras, key=lambda camera: camera.number)
    prefix = "video=" if FORMAT == "dshow" else ""
    videos = [device for device in devices if "video" in device.media_types]
    return [Camera(number, d.description, prefix + d.name) for number, d in enumerate(videos)]


def find_camera(text: str) -> Camera:
    """By its device's path, its number, its name, or a part of its name that no other camera has."""
    wanted = text.removeprefix(PREFIX)
    if wanted.startswith("/dev/"):
        return Camera(-1, wanted, wanted)
    cameras = list_cameras()
    if wanted.isdecimal():
        found = [camera for camera in cameras if camera.number == int(wanted)]
    else:
        found = [camera for camera in cameras if camera.name.casefold() == wanted.casefold()]
        found = found or [camera for camera in cameras if wanted.casefold() in camera.name.casefold()]
    if len(found) != 1:
        problem = "several cameras match" if found else "there is no such camera"
        raise InputError(f"{problem}: `layerflow cameras` lists them")
    return found[0]


def open_camera(text: str, size: tuple[int, int] | None, fps: float | None) -> InputContainer:
    camera = find_camera(text)
    width, height = size or USUAL_SIZE
    rate = {"framerate": f"{fps or USUAL_FPS:g}"}
    mode = {"video_size": f"{width}x{height}", **rate}
    # Over USB 2, uncompressed 720p reaches only 10 frames a second. DirectShow picks MJPEG by the rate.
    compressed = [{**mode, "input_format": "mjpeg"}] if FORMAT == "v4l2" else []
    for options in (*compressed, mode, rate, {}):
        try:
            container = av.open(camera.device, format=FORMAT, container_options=options)
        except av.FFmpegError as error:
            reason = error.strerror
        else:
            log.info("%s: %s", camera.name, _real_mode(container))
            return container
    raise InputError(f"{reason}: close other programs that use the camera, and allow this one to use it")


def _real_mode(container: InputContainer) -> str:
    video = container.streams.video[0]
    codec = video.codec_context
    rate = float(video.average_rate or video.guessed_rate or 0)
    return f"{codec.width}x{codec.height} at {rate:.4g} frames a second, {codec.name} in {codec.pix_fmt}"
