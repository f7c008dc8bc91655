"""The options that `run` and `batch` share."""

import argparse
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from layerflow.cli import values
from layerflow.cli.recipe_options import add_recipe_options, read_recipe, recipe_files
from layerflow.errors import InputError

if TYPE_CHECKING:
    from layerflow.media.encodings import Quality
    from layerflow.pipeline.job import Job

DEFAULT_MARGIN_S = 2.0
X264_PRESETS = (
    "ultrafast",
    "superfast",
    "veryfast",
    "faster",
    "fast",
    "medium",
    "slow",
    "slower",
    "veryslow",
)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only-motion", action="store_true", help="keep only the stretches in which something moves")
    add(
        "--margin",
        type=values.number_between(0, inf),
        metavar="SECONDS",
        help=f"what --only-motion keeps before and after each stretch (default: {DEFAULT_MARGIN_S:g})",
    )
    add_recipe_options(parser)

    add = parser.add_argument_group("encoding").add_argument
    add(
        "--crf",
        type=values.number_between(0, 51),
        default=20,
        help="H.264 and VP9 quality, 0 to 51; lower is better and larger (default: %(default)s)",
    )
    add(
        "--encoder-preset",
        choices=X264_PRESETS,
        default="veryfast",
        metavar="NAME",
        help="H.264 speed against file size: %(choices)s (default: %(default)s)",
    )


def read_job(
    arguments: argparse.Namespace,
    source: str,
    outputs: Sequence[str],
    events: str | None,
    fps: float | None = None,
) -> "Job":
    from layerflow.pipeline.job import Job

    return Job(
        input=source,
        output=outputs,
        events=events,
        motion_margin_s=read_motion_margin_s(arguments),
        recipe=read_recipe(arguments),
        fps=fps,
        quality=read_quality(arguments),
        overwrite=arguments.overwrite,
        other_inputs=recipe_files(arguments),
    )


def read_quality(arguments: argparse.Namespace) -> "Quality":
    from layerflow.media.encodings import Quality

    return Quality(arguments.crf, arguments.encoder_preset)


def read_motion_margin_s(arguments: argparse.Namespace) -> float | None:
    if arguments.only_motion:
        return DEFAULT_MARGIN_S if arguments.margin is None else arguments.margin
    if arguments.margin is not None:
        raise InputError("--margin needs --only-motion")
    return None
