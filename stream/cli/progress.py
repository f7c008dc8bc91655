"""Runs a job with a progress bar on a terminal, and one closing line."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from layerflow.pipeline.job import Job, Outcome

log = logging.getLogger("layerflow")


@contextmanager
def progress_bar(**looks: Any) -> Iterator[tqdm]:
    """Drawn only on a terminal, below the log's lines."""
    with tqdm(disable=None, leave=False, **looks) as bar, logging_redirect_tqdm([log]):
        yield bar


def convert_with_progress(job: Job) -> None:
    from layerflow.pipeline.convert import convert  # A batch shows a bar too, and needs no model for it.

    started = time.perf_counter()
    with progress_bar(unit=" frames") as bar:

        def advance(total: int | None) -> None:
            bar.total = total
            bar.update()

        outcome = convert(job, advance)
    log.info("%s", _closing_line(job, outcome, time.perf_counter() - started))


def _closing_line(job: Job, outcome: Outcome, elapsed_s: float) -> str:
    read = outcome.frames_read
    work = f"{counted(read, 'frame')} in {elapsed_s:.1f} s ({read / elapsed_s:.1f} frames a second)"
    if not job.outputs:
        parts = [work]
    elif job.motion_margin_s is None:
        parts = [f"{job.output_names}: {work}"]
    elif outcome.frames_written:
        parts = [f"{job.output_names}: kept {outcome.frames_written} of {work}"]
    else:
        parts = [work, f"nothing moves, so {' and '.join(map(_fate, job.outputs))}"]
    if job.events is not None:
        parts.append(f"{job.events}: {counted(outcome.events, 'event')}")
    return "; ".join([*parts, *outcome.remarks(job.recipe)])


def _fate(output: str | Path) -> str:
    return f"{output} {'is still the older file' if Path(output).exists() else 'was not written'}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
