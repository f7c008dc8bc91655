"""`layerflow run`: a video or pictures in, an effect and events out."""

import argparse
from functools import partial
from math import inf
from typing import Any

from layerflow.cli import values
from layerflow.cli.recipe_options import add_recipe_options, read_recipe, recipe_files
from layerflow.errors import InputError
from layerflow.options import DEFAULT_FPS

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


def add_parser(subparsers: Any) -> None:
    summary = "separate the figure from the ground in a video or picture sequence"
    parser = subparsers.add_parser("run", help=summary, description=f"{summary.capitalize()}.")
    parser.set_defaults(command=partial(run, parser))
    add = parser.add_argument
    add("input", metavar="INPUT", help="a video, a picture, or pictures as a folder, glob or %%06d pattern")
    add("-o", "--output", help="a video (.mp4, .mov, .mkv, .webm), or a pattern such as masks/%%06d.png")
    add("--events", metavar="FILE", help="write events as JSON Lines, with or without --output")
    add("--overwrite", action="store_true", help="replace existing outputs")
    add("--only-motion", action="store_true", help="keep only the stretches in which something moves")
    add(
        "--margin",
        type=values.number_between(0, inf),
        metavar="SECONDS",
        help=f"what --only-motion keeps before and after each stretch (default: {DEFAULT_MARGIN_S:g})",
    )
    add_recipe_options(parser)

    add = parser.add_argument_group("video").add_argument
    add("--fps", type=float, help=f"frames a second of a picture sequence (default: {DEFAULT_FPS:g})")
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


def run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if arguments.output is None and arguments.events is None:
        parser.error("give -o/--output, --events or both")
    if arguments.margin is not None and not arguments.only_motion:
        raise InputError("--margin needs --only-motion")

    from layerflow.cli.progress import convert_with_progress
    from layerflow.media.encodings import Quality
    from layerflow.pipeline.convert import Job

    margin_s = DEFAULT_MARGIN_S if arguments.margin is None else arguments.margin
    convert_with_progress(
        Job(
            input=arguments.input,
            output=arguments.output,
            events=arguments.events,
            recipe=read_recipe(arguments),
            motion_margin_s=margin_s if arguments.only_motion else None,
            fps=arguments.fps,
            quality=Quality(arguments.crf, arguments.encoder_preset),
            overwrite=arguments.overwrite,
            other_inputs=recipe_files(arguments),
        )
    )
    return 0
