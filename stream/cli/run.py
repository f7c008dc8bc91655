"""`layerflow run`: a file, a camera or a stream in, an effect and events out."""

import argparse
from dataclasses import replace
from math import inf
from typing import Any

from layerflow.cli import values
from layerflow.cli.live_options import add_live_options, live_options_given, read_limits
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
    summary = "separate the figure from the ground in a file, a webcam or a stream"
    parser = subparsers.add_parser("run", help=summary, description=f"{summary.capitalize()}.")
    parser.set_defaults(command=run)
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        help="a video, a picture, pictures as a folder, glob or %%06d pattern; a webcam as 0 or camera:NAME; "
        "an rtsp://, rtmp://, srt:// or http:// address; or - for a pipe",
    )
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        help="a video (.mp4, .mov, .mkv, .webm), a pattern such as masks/%%06d.png, an rtsp:// or rtmp:// "
        "address, - for a pipe, or virtualcam; repeatable. Without it or --events, a page shows a preview",
    )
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
    add_live_options(parser)

    add = parser.add_argument_group("video").add_argument
    add(
        "--fps",
        type=float,
        help=f"frames a second of a picture sequence (default: {DEFAULT_FPS:g}), or asked of a webcam",
    )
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


def run(arguments: argparse.Namespace) -> int:
    if arguments.margin is not None and not arguments.only_motion:
        raise InputError("--margin needs --only-motion")

    from layerflow.media.live.inputs import is_live
    from layerflow.pipeline.outlets import is_stream

    streams = [output for output in arguments.output if is_stream(output)]
    writes_files = len(streams) < len(arguments.output) or arguments.events is not None
    if is_live(arguments.input) or not writes_files:
        return _run_live(arguments)
    if streams:
        raise InputError("a file is either converted to files or played to live outputs: run each on its own")
    if given := live_options_given(arguments):
        raise InputError(f"{given[0]} is for live sources, not for converting a file")
    return _convert(arguments)


def _convert(arguments: argparse.Namespace) -> int:
    from layerflow.cli.progress import convert_with_progress
    from layerflow.media.encodings import Quality
    from layerflow.pipeline.convert import Job

    convert_with_progress(
        Job(
            input=arguments.input,
            output=arguments.output,
            events=arguments.events,
            recipe=read_recipe(arguments),
            motion_margin_s=_motion_margin_s(arguments),
            fps=arguments.fps,
            quality=Quality(arguments.crf, arguments.encoder_preset),
            overwrite=arguments.overwrite,
            other_inputs=recipe_files(arguments),
        )
    )
    return 0


def _run_live(arguments: argparse.Namespace) -> int:
    from layerflow.cli.live import run_live
    from layerflow.media.encodings import Quality
    from layerflow.media.live.inputs import InputOptions, choose_input
    from layerflow.media.live.reader import check_opens
    from layerflow.pipeline.feed import Feed
    from layerflow.pipeline.outlets import Plan

    if arguments.overwrite:
        raise InputError("--overwrite is for converting a file: a live run only adds segments and events")
    plan = Plan(
        outputs=arguments.output,
        events=arguments.events,
        snapshots=arguments.snapshots,
        motion_margin_s=_motion_margin_s(arguments),
        limits=read_limits(arguments),
        quality=Quality(arguments.crf, arguments.encoder_preset),
    )
    recipe, previews = read_recipe(arguments), not plan.outputs and plan.events is None
    if not (previews or plan.outputs or plan.snapshots):
        if recipe.effect not in (type(recipe).effect, "none"):
            raise InputError("--effect needs --output or --snapshots")
        recipe = replace(recipe, effect="none")  # Nobody sees the pictures.
    options = InputOptions(arguments.size, arguments.fps, bool(arguments.udp), repeat=previews)
    feed = Feed("preview", arguments.input, recipe, arguments.max_fps, options, must_open=not previews)
    if not previews:
        return run_live(feed, plan)

    from layerflow.server import preview

    # The feed opens its source only for a viewer, but a mistake in the name belongs on the terminal.
    check_opens(choose_input(arguments.input, options))
    preview(feed)
    return 0


def _motion_margin_s(arguments: argparse.Namespace) -> float | None:
    if not arguments.only_motion:
        return None
    return DEFAULT_MARGIN_S if arguments.margin is None else arguments.margin
