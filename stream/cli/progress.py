"""Runs a job with a progress bar on a terminal, and one closing line."""

import logging
import time

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from layerflow.pipeline.convert import Job, convert

log = logging.getLogger("layerflow")


def convert_with_progress(job: Job) -> None:
    started = time.perf_counter()
    # `disable=None` draws the bar only on a terminal.
    with tqdm(unit=" frames", disable=None, leave=False) as bar, logging_redirect_tqdm([log]):

        def advance(total: int | None) -> None:
            bar.total = total
            bar.update()

        frames = convert(job, advance)
    elapsed_s = time.perf_counter() - started
    counted = "1 frame" if frames == 1 else f"{frames} frames"
    log.info("%s: %s in %.1f s (%.1f frames a second)", job.output, counted, elapsed_s, frames / elapsed_s)
