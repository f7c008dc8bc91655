"""Carries the sound of a file into an output: copied where the container allows, else encoded again."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from math import inf
from pathlib import Path

import av
from av.container import OutputContainer
from av.stream import Discard

from layerflow.media.container import new_timeline, open_container, seconds
from layerflow.media.encodings import Container
from layerflow.media.filters import FilterChain

log = logging.getLogger("layerflow")
LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 8: "7.1"}
BITS_PER_CHANNEL_S = 96_000


class Soundtrack:
    """Reads the file a second time, so that no sound waits in memory for its picture."""

    def __init__(self, path: Path, output: OutputContainer, kind: Container) -> None:
        self._input = open_container(path)
        self._output = output
        self._tracks: dict[int, _Copy | _Transcode] = {}
        for stream in self._input.streams.audio:
            if stream.codec_context is None or not (stream.sample_rate and stream.channels):
                log.warning("sound track %d of %s can't be read, and is left out", stream.index, path)
                continue
            copied = stream.codec_context.codec.canonical_name in kind.copied_sound
            track = _Copy(stream, output) if copied else _Transcode(stream, output, kind.sound_codec)
            track.stream.disposition = stream.disposition
            track.stream.metadata.update(
                {k: v for k, v in stream.metadata.items() if k in ("language", "title")}
            )
            self._tracks[stream.index] = track
        self._packets = self._read()
        self._reached_s = -inf

    def write_until(self, time_s: float) -> None:
        while self._reached_s < time_s and (timed := next(self._packets, None)):
            packet, self._reached_s = timed
            self._output.mux(self._tracks[packet.stream.index].convert(packet, self._reached_s))

    def flush(self) -> None:
        for track in self._tracks.values():
            self._output.mux(track.flush())

    def close(self) -> None:
        self._input.close()

    def _read(self) -> Iterator[tuple[av.Packet, float]]:
        if not self._tracks:
            return
        for stream in self._input.streams:
            if stream.index not in self._tracks:
                stream.discard = Discard.all
        timelines = {index: new_timeline(self._input) for index in self._tracks}
        # The source meets the same damage, and reports it.
        with suppress(av.FFmpegError):
            for packet in self._input.demux():
                if packet.size and (timeline := timelines.get(packet.stream.index)):
                    stamp_s = None if packet.pts is None else seconds(packet.pts, packet.stream)
                    yield packet, timeline.place(stamp_s, seconds(packet.duration or 0, packet.stream))


class _Copy:
    def __init__(self, source: av.AudioStream, output: OutputContainer) -> None:
        self.stream = output.add_stream_from_template(source)

    def convert(self, packet: av.Packet, time_s: float) -> list[av.Packet]:
        packet.pts = packet.dts = round(time_s / float(packet.time_base))
        packet.stream = self.stream
        return [packet]

    def flush(self) -> list[av.Packet]:
        return []


class _Transcode:
    def __init__(self, source: av.AudioStream, output: OutputContainer, codec: str) -> None:
        rate = (
            source.sample_rate if source.sample_rate in (av.Codec(codec, "w").audio_rates or ()) else 48_000
        )
        stream = output.add_stream(codec, rate, layout=LAYOUTS.get(source.channels, "stereo"))
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = BITS_PER_CHANNEL_S * stream.channels
        stream.time_base = Fraction(1, rate)
        self.stream = stream
        self._resampler: FilterChain[av.AudioFrame] | None = None
        self._buffer = ""

    def convert(self, packet: av.Packet, time_s: float) -> list[av.Packet]:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            return []  # The resampler fills the hole with silence.
        packets, packet_s = [], time_s
        for frame in frames:
            packets += self._adapt_to(frame)
            if frame.pts is not None and packet.pts is not None:
                # The decoder may have trimmed the start of the packet.
                time_s = packet_s + seconds(frame.pts - packet.pts, packet.stream)
            frame.pts = round(time_s * frame.sample_rate)
            time_s += frame.samples / frame.sample_rate
            packets += self._encode(frame)
        return packets

    def flush(self) -> list[av.Packet]:
        return self._encode(None) + self.stream.encode(None)

    def _adapt_to(self, frame: av.AudioFrame) -> list[av.Packet]:
        """Broadcasts change their channels from one programme to the next."""
        rate, stream = frame.sample_rate, self.stream
        buffer = f"abuffer=1/{rate}:{rate}:{frame.format.name}:{frame.layout.name}"
        if buffer == self._buffer:
            return []
        rest = self._encode(None)
        wanted = f"aformat={stream.format.name}:{stream.sample_rate}:{stream.layout.name}"
        self._resampler = FilterChain([buffer, "aresample=async=1", wanted, "abuffersink"])
        self._buffer = buffer
        return rest

    def _encode(self, frame: av.AudioFrame | None) -> list[av.Packet]:
        frames = self._resampler.process(frame) if self._resampler else ()
        return [packet for resampled in frames for packet in self.stream.encode(resampled)]
