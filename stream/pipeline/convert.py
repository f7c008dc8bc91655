"""Converts one input file into one output."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from layerflow.effects import make_effect
from layerflow.media import open_sink, open_source
from layerflow.media.backdrop import Backdrop
from layerflow.media.encodings import Quality
from layerflow.model.segmenter import segment_timed
from layerflow.pipeline.stages import TimedPicture, run_stages


@dataclass(frozen=True)
class Job:
    input: str | Path
    output: str | Path
    effect: str = "overlay"
    preset: str = "balanced"
    device: str = "auto"
    background: tuple[int, int, int] | Path | None = None
    fps: float | None = None
    quality: Quality = field(default_factory=Quality)
    overwrite: bool = False


def convert(job: Job, on_frame: Callable[[int | None], object] = lambda total: None) -> int:
    """Returns the number of frames. `on_frame` is called after each, with their estimated total."""
    now_s = 0.0

    def process(frames: Iterator[TimedPicture]) -> Iterator[np.ndarray]:
        nonlocal now_s
        for result in segment_timed(frames, job.preset, job.device):
            now_s = result.time_s
            yield effect(result)

    with open_source(job.input, job.fps) as source, ExitStack() as stack:
        if isinstance(job.background, Path):
            backdrop = stack.enter_context(closing(Backdrop(job.background)))
            effect = make_effect(job.effect, (backdrop.at(now_s) for _ in count()))
            other_inputs = backdrop.files
        else:
            effect = make_effect(job.effect, job.background)
            other_inputs = []
        with open_sink(
            job.output,
            source,
            effect.channels,
            quality=job.quality,
            overwrite=job.overwrite,
            other_inputs=other_inputs,
        ) as sink:
            run_stages(source, process, sink, lambda: on_frame(source.frame_count))
        if source.shortfall:
            source.shortfall += f"; the {sink.frames_written} frames that could be read are in {sink.path}"
    return sink.frames_written
