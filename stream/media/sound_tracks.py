"""One sound track of an output: its packets copied, or decoded and encoded again."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import OutputContainer

from layerflow.media.container import seconds
from layerflow.media.filters import FilterChain
from layerflow.media.stretches import Stretches

LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 8: "7.1"}
BITS_PER_CHANNEL_S = 96_000


class CopiedTrack:
    def __init__(self, source: av.AudioStream, output: OutputContainer) -> None:
        self.stream = output.add_stream_from_template(source)

    def convert(self, packet: av.Packet, time_s: float) -> list[av.Packet]:
        packet.pts = packet.dts = round(time_s / float(packet.time_base))
        packet.stream = self.stream
        return [packet]

    def flush(self) -> list[av.Packet]:
        return []


class TranscodedTrack:
    def __init__(
        self, source: av.AudioStream, output: OutputContainer, codec: str, kept: Stretches | None
    ) -> None:
        rate, channels = source.codec_context.sample_rate, source.codec_context.channels
        if rate not in (av.Codec(codec, "w").audio_rates or ()):
            rate = 48_000
        stream = output.add_stream(codec, rate)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.layout = av.AudioLayout(LAYOUTS.get(channels, "stereo"))
        stream.codec_context.bit_rate = BITS_PER_CHANNEL_S * stream.codec_context.channels
        stream.time_base = Fraction(1, rate)
        self.stream = stream
        self._resampler: FilterChain[av.AudioFrame] | None = None
        self._buffer = ""
        self._kept = kept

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
        rate, encoder = frame.sample_rate, self.stream.codec_context
        buffer = f"abuffer=1/{rate}:{rate}:{frame.format.name}:{frame.layout.name}"
        if buffer == self._buffer:
            return []
        rest = self._encode(None)
        wanted = f"aformat={encoder.format.name}:{encoder.sample_rate}:{encoder.layout.name}"
        self._resampler = FilterChain([buffer, "aresample=async=1", wanted, "abuffersink"])
        self._buffer = buffer
        return rest

    def _encode(self, frame: av.AudioFrame | None) -> list[av.Packet]:
        frames = list(self._resampler.process(frame)) if self._resampler else []
        if self._kept is not None:
            frames = [part for resampled in frames for part in _kept_parts(resampled, self._kept)]
        return [packet for resampled in frames for packet in self.stream.encode(resampled)]


def _kept_parts(frame: av.AudioFrame, kept: Stretches) -> Iterator[av.AudioFrame]:
    """Cuts to the sample, and gives each part its time in the output."""
    assert frame.time is not None
    rate, first = frame.sample_rate, round(frame.time * frame.sample_rate)
    end_s = (first + frame.samples) / rate
    for stretch in kept.touching(frame.time, end_s):
        start, end = max(round(stretch.start_s * rate), first), round(min(stretch.end_s, end_s) * rate)
        if start < end:
            samples = av.AudioFifo()
            frame.pts = None
            samples.write(frame)
            if start > first:
                samples.read(start - first)
            part = samples.read(end - start)
            assert part
            part.time_base, part.pts = Fraction(1, rate), start - round(stretch.earlier_s * rate)
            yield part
