"""Runs a job with a progress bar on a terminal, and one closing line."""

import logging
import time
from pathlib import Path

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from layerflow.pipeline.convert import Job, Outcome, convert
from layerflow.pipeline.recipe import PERSON

log = logging.getLogger("layerflow")


def convert_with_progress(job: Job) -> None:
    started = time.perf_counter()
    # `disable=None` draws the bar only on a terminal.
    with tqdm(unit=" frames", disable=None, leave=False) as bar, logging_redirect_tqdm([log]):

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
    if late := [hint.frame for hint in job.recipe.hints if hint.frame >= read]:
        parts.append(f"the hint for frame {min(late)} was not used, as the last frame is {read - 1}")
    if job.recipe.settings().model == PERSON and not outcome.found_figure:
        parts.append("no person was found: --model none finds whatever moves instead")
    return "; ".join(parts)


def _fate(output: str | Path) -> str:
    return f"{output} {'is still the older file' if Path(output).exists() else 'was not written'}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
