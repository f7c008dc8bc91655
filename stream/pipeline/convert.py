"""Converts one input file into a video or pictures, a file of events, or both."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from layerflow.errors import InputError
from layerflow.media import Sink, Source, open_sink, open_source
from layerflow.media.encodings import Quality
from layerflow.media.event_file import EventFile
from layerflow.media.overwrite import OverwriteRules, check_distinct
from layerflow.pipeline.motion_log import MotionLog
from layerflow.pipeline.painter import Painter
from layerflow.pipeline.recipe import Recipe
from layerflow.pipeline.stages import Shown, segmenting, writing
from layerflow.pipeline.survey import Survey

OnFrame = Callable[[int | None], object]


@dataclass(frozen=True)
class Job:
    input: str | Path
    output: str | Path | Sequence[str | Path] = ()  # one, or several that get the same pictures
    events: str | Path | None = None
    recipe: Recipe = field(default_factory=Recipe)
    motion_margin_s: float | None = None  # if set, the output keeps only motion, and this much around it
    fps: float | None = None
    quality: Quality = field(default_factory=Quality)
    overwrite: bool = False
    other_inputs: Sequence[Path] = ()  # the files that the recipe was read from

    def __post_init__(self) -> None:
        if not self.outputs and self.motion_margin_s is not None:
            raise InputError("--only-motion needs --output")
        if not self.outputs and self.recipe.effect != Recipe.effect:
            raise InputError("--effect needs --output")
        check_distinct(self.outputs)

    @property
    def outputs(self) -> Sequence[str | Path]:
        return [self.output] if isinstance(self.output, str | Path) else self.output

    @property
    def output_names(self) -> str:
        return " and ".join(map(str, self.outputs))


@dataclass(frozen=True)
class Outcome:
    frames_read: int
    frames_written: int
    events: int
    found_figure: bool


def convert(job: Job, on_frame: OnFrame = lambda total: None) -> Outcome:
    """`on_frame` is called after each frame of each pass, with the estimated number of such calls."""
    survey, sinks = Survey(job.recipe.zones), []
    with open_source(job.input, job.fps) as source, ExitStack() as stack:
        for hint in job.recipe.hints:  # Fail now, not at the hint's frame.
            hint.check_fits(source.shape.height, source.shape.width)
        painter = stack.enter_context(closing(Painter(job.recipe)))
        # Before the outputs, so that a model that can't load leaves nothing behind.
        shown = survey.watch(stack.enter_context(segmenting(source, job.recipe.settings())))
        others = [*job.other_inputs, *painter.files]
        for output in job.outputs:
            sink = open_sink(
                output,
                source,
                painter.channels,
                quality=job.quality,
                overwrite=job.overwrite,
                other_inputs=others,
            )
            sinks.append(stack.enter_context(sink))
        if job.events is not None:
            rules = OverwriteRules([*source.files, *others], job.overwrite)
            survey.listeners.append(stack.enter_context(EventFile(Path(job.events), rules)).write)

        if not sinks:
            for _ in shown:
                on_frame(source.frame_count)
        elif job.motion_margin_s is None:
            _paint(_counting(shown, on_frame, source.frame_count), painter, sinks, source)
        else:
            total = source.frame_count and 2 * source.frame_count
            motion = MotionLog()
            survey.listeners.append(motion.add_event)
            for result, _ in _counting(shown, on_frame, total):
                motion.add_frame(result.time_s)
            kept = motion.stretches(job.motion_margin_s, float(1 / source.fps))
            for sink in sinks:
                sink.kept = kept
            if kept:
                again = stack.enter_context(_second_pass(job, kept.end_s))
                _paint(_counting(again, on_frame, total), painter, sinks, source)

        written = sinks[0].frames_written if sinks else 0
        if source.shortfall:
            source.shortfall += _what_was_saved(job, written)
    return Outcome(survey.frames, written, survey.events, survey.found_figure)


@contextmanager
def _second_pass(job: Job, until_s: float) -> Iterator[Iterator[Shown]]:
    """Spares holding a margin's frames. It skips none, since each result depends on those before."""
    # Only closed: the first pass reports any damage.
    with (
        closing(open_source(job.input, job.fps)) as source,
        segmenting(source, job.recipe.settings()) as shown,
    ):
        yield takewhile(lambda item: item[0].time_s < until_s, shown)


def _counting(shown: Iterable[Shown], on_frame: OnFrame, total: int | None) -> Iterator[Shown]:
    for item in shown:
        yield item
        on_frame(total)


def _paint(shown: Iterable[Shown], painter: Painter, sinks: list[Sink], source: Source) -> None:
    with ExitStack() as stack:
        writers = [stack.enter_context(writing(sink, source)) for sink in sinks]
        for result, duration_s in shown:
            if stretch := sinks[0].stretch_at(result.time_s):
                picture = painter.paint(result, result.time_s - stretch.earlier_s)
                for write in writers:
                    write(picture, result.time_s, duration_s)


def _what_was_saved(job: Job, written: int) -> str:
    which = "that could be read" if job.motion_margin_s is None else "with motion"
    frames = f"; the {written} frames {which} are in {job.output_names}" if written else ""
    return frames + (f"; the events are in {job.events}" if job.events else "")
