"""Encoded pictures and sound as plain data, which any thread or process can write to a container."""

from dataclasses import dataclass
from fractions import Fraction
from typing import IO, Any

import av

SOUND_RATE, SOUND_LAYOUT = 48_000, "stereo"
_TICK = Fraction(1, 720_000)  # exact for both 90 kHz and 48 kHz
# Every packet goes out at once, without waiting for the other track.
_AT_ONCE = {"flush_packets": "1", "max_interleave_delta": "1"}


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    has_sound: bool


@dataclass(frozen=True)
class Coded:
    """H.264 without B-frames, or AAC. A new layout always begins with a key picture."""

    layout: Layout
    data: bytes
    time_s: float
    duration_s: float
    is_sound: bool = False
    is_key: bool = False  # a picture at which a reader can begin


class Muxer:
    """Begins at the key picture `first`, which becomes time 0 and is still to be written."""

    def __init__(
        self, target: str | IO[bytes], format: str, first: Coded, options: dict[str, str], comment: str = ""
    ) -> None:
        self.layout, self.start_s = first.layout, first.time_s
        self._output: Any = av.open(target, "w", format, container_options=_AT_ONCE | options)
        self._output.metadata.update({"comment": comment} if comment else {})
        self._video = self._output.add_mux_stream("h264", width=self.layout.width, height=self.layout.height)
        self._video.time_base = Fraction(1, 90_000)
        if self.layout.has_sound:  # This encoder never runs: it only describes the track.
            self._sound = self._output.add_stream("aac", SOUND_RATE, layout=SOUND_LAYOUT)

    def write(self, coded: Coded) -> None:
        if coded.time_s < self.start_s:
            return
        packet = av.Packet(coded.data)
        packet.stream, packet.time_base = self._sound if coded.is_sound else self._video, _TICK
        packet.pts = packet.dts = round((coded.time_s - self.start_s) / _TICK)
        packet.duration = round(coded.duration_s / _TICK)
        packet.is_keyframe = coded.is_key or coded.is_sound
        self._output.mux(packet)

    def close(self) -> None:
        self._output.close()
