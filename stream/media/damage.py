"""Works out whether a file was whole. FFmpeg reads a cut one to its end without an error."""

import av
from av.container import InputContainer

from layerflow.media.container import is_spliceable, seconds

# Other formats state no length, or one that FFmpeg only estimates.
FORMATS_WITH_DURATION = {"matroska,webm", "flv", "asf", "mxf"}
# B-frames show a stream's last packet up to this many frames before its end.
REORDER_DEPTH = 4


class DamageLog:
    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        self._container = container
        self._video = video
        self._reached_s = 0.0
        self._last_video_s: float | None = None
        self._longest_step_s = 0.0
        self._frames = 0
        self._patched = 0
        self._last_patched = 0
        self.lost = 0

    def saw_packet(self, packet: av.Packet) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None:
            return
        self._reached_s = max(self._reached_s, seconds(stamp + (packet.duration or 0), packet.stream))
        if packet.stream is self._video and not packet.duration:
            time_s = seconds(stamp, self._video)
            if self._last_video_s is not None:
                self._longest_step_s = max(self._longest_step_s, time_s - self._last_video_s)
            self._last_video_s = time_s

    def saw_frame(self, frame: av.VideoFrame) -> None:
        self._frames += 1
        if frame.is_corrupt:
            self._patched += 1
            self._last_patched = self._frames

    def stops_within_last_frame(self) -> bool:
        """A recorded broadcast normally ends so, and no frame is missing from it."""
        at_end = self._frames - self._last_patched < REORDER_DEPTH
        return is_spliceable(self._container) and self._patched == 1 and at_end and not self.lost

    def shortfall(self, frame_s: float) -> str | None:
        """What is wrong, once the whole file has been read, worded to follow its name."""
        promised_s = self._promised_s()
        # A header may count the last frame's time on screen, which its packet need not state.
        slack_s = 0.1 + 2 * max(frame_s, self._longest_step_s)
        if self._reached_s < promised_s - slack_s:
            return f"is cut short at {self._reached_s:.1f} s of {promised_s:.1f} s"
        if self._ends_before_its_data():
            return f"is cut short after {self._frames} frames"
        if self.lost or (self._patched and not self.stops_within_last_frame()):
            return f"is damaged: {self.lost} frames are lost and {self._patched} have errors"
        return None

    def _promised_s(self) -> float:
        name = self._container.format.name
        if name == "avi":
            return seconds(self._video.frames, self._video)
        return (self._container.duration or 0) / av.time_base if name in FORMATS_WITH_DURATION else 0.0

    def _ends_before_its_data(self) -> bool:
        size = self._container.size or 0
        if self._container.format.name == "mpegts":
            return all(size % packet_size for packet_size in (188, 192, 204))
        indexes = [stream.index_entries for stream in self._container.streams]
        return any(len(index) and index[-1].pos + index[-1].size > size > 0 for index in indexes)
