"""`layerflow batch`: every video under a folder, with the options of `run`."""

import argparse
import logging
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerflow.cli.job_options import add_job_options, read_job
from layerflow.cli.signals import Interrupted
from layerflow.cli.values import whole
from layerflow.errors import InputError

if TYPE_CHECKING:
    from layerflow.batch.run import Batch
    from layerflow.batch.tasks import Workers
    from layerflow.pipeline.job import Job

log = logging.getLogger("layerflow")
FORMATS = ("mp4", "mov", "mkv", "webm", "none")
# Transparency, and numbers that lossy coding would change. The first is the default.
NEEDED_FORMATS = {"alpha": ("webm", "mov"), "labels": ("mkv",)}
MAX_JOBS = 1024


def add_parser(subparsers: Any) -> None:
    summary = "convert every video under a folder, on all cores and GPUs, and skip what is finished"
    parser = subparsers.add_parser("batch", help=summary, description=f"C{summary[1:]}.")
    parser.set_defaults(command=batch)
    add = parser.add_argument
    add("input", type=_folder, metavar="FOLDER", help="its subfolders are read too")
    add(
        "-o",
        "--output",
        type=_folder,
        required=True,
        metavar="FOLDER",
        help="outputs keep their relative paths",
    )
    add(
        "--format",
        choices=FORMATS,
        help="of the videos; none writes only events (default: mp4; webm for alpha, mkv for labels)",
    )
    add("--events", action="store_true", help="also write each video's events, to NAME.jsonl")
    add(
        "--overwrite",
        action="store_true",
        help="replace files that no batch wrote, or that were changed since",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jobs", type=whole(1, MAX_JOBS), metavar="N", help="videos at once (default: one for each core)")
    add("--ray", metavar="ADDRESS", help="run on the Ray cluster at HOST:PORT, or auto for this machine's")
    add_job_options(parser)


def batch(arguments: argparse.Namespace) -> int:
    from layerflow.batch.run import Batch
    from layerflow.cli.progress import progress_bar

    work, started_s = Batch(_read_job(arguments), Path(arguments.output)), time.perf_counter()
    try:
        with progress_bar(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}") as bar:

            def advance(share: float) -> None:
                bar.set_postfix_str(f"{work.tally.waiting} to go", refresh=False)
                bar.update(min(share, 1) - bar.n)

            work.run(_workers(arguments), advance)
    except Interrupted as error:
        error.add_note(_closing_line(work, time.perf_counter() - started_s))
        raise
    log.info("%s", _closing_line(work, time.perf_counter() - started_s))
    return 1 if work.tally.failed else 0


def _read_job(arguments: argparse.Namespace) -> "Job":
    from layerflow.batch.tasks import EVENTS_SUFFIX, STAGED_STEM

    allowed = NEEDED_FORMATS.get(arguments.effect, FORMATS)
    kind = arguments.format or allowed[0]
    if kind == "none" and (not arguments.events or arguments.only_motion or arguments.effect != "overlay"):
        raise InputError(
            "--format none writes only events: it needs --events, and takes no --effect or --only-motion"
        )
    if kind not in allowed:
        raise InputError(
            f"{kind} can't hold --effect {arguments.effect}: use --format {' or '.join(allowed)}"
        )
    outputs = [] if kind == "none" else [f"{STAGED_STEM}.{kind}"]
    return read_job(
        arguments, arguments.input, outputs, STAGED_STEM + EVENTS_SUFFIX if arguments.events else None
    )


def _workers(arguments: argparse.Namespace) -> AbstractContextManager["Workers"]:
    from layerflow.batch.cluster import ray_workers
    from layerflow.batch.local import LocalWorkers

    if arguments.ray is not None:
        return ray_workers(arguments.ray, arguments.device)
    return nullcontext(LocalWorkers(arguments.device, arguments.jobs))


def _closing_line(work: "Batch", elapsed_s: float) -> str:
    from layerflow.cli.progress import counted

    tally = work.tally
    speed = f" ({tally.frames / elapsed_s:.1f} frames a second)" if tally.frames else ""
    fates = {
        "of them without motion, and so without a video": tally.without_motion,
        "finished before": tally.skipped,
        "failed": tally.failed,
        "left for the next run": tally.waiting,
    }
    counts = [f"{number} {fate}" for fate, number in fates.items() if number]
    parts = [
        ", ".join([f"{counted(tally.converted, 'video')} converted in {elapsed_s:.1f} s{speed}", *counts])
    ]
    if tally.other_files:
        parts.append(f"{counted(tally.other_files, 'other file')} passed over")
    if tally.set_aside:
        parts.append(f"{counted(len(tally.set_aside), 'older output')} moved to {work.older_folder}")
    return "; ".join(parts)


def _folder(text: str) -> str:
    if not text:  # An unset variable must not mean the current directory.
        raise argparse.ArgumentTypeError("the folder's name is empty")
    return text
