"""`layerflow run`: a video or pictures in, an effect out."""

import argparse
from typing import Any

from layerflow.cli import values
from layerflow.errors import InputError
from layerflow.options import DEFAULT_FPS, DEVICES, EFFECTS, PRESETS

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
    parser.set_defaults(command=run)
    add = parser.add_argument
    add("input", metavar="INPUT", help="a video, a picture, or pictures as a folder, glob or %%06d pattern")
    add(
        "-o",
        "--output",
        required=True,
        help="a video (.mp4, .mov, .mkv, .webm), or a pattern such as masks/%%06d.png",
    )
    add("--effect", choices=EFFECTS, default="overlay", help="what to write (default: %(default)s)")
    add(
        "--background",
        type=values.background,
        metavar="COLOUR|PICTURE|VIDEO",
        help="what --effect replace shows: a colour name, #rrggbb, R,G,B or a file (default: green)",
    )
    add("--preset", choices=PRESETS, default="balanced", help="speed against accuracy (default: %(default)s)")
    add("--device", choices=DEVICES, default="auto", help="where the model runs (default: %(default)s)")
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
    add("--overwrite", action="store_true", help="replace an existing output")


def run(arguments: argparse.Namespace) -> int:
    if arguments.background is not None and arguments.effect != "replace":
        raise InputError("--background needs --effect replace")

    from layerflow.cli.progress import convert_with_progress
    from layerflow.media.encodings import Quality
    from layerflow.pipeline.convert import Job

    convert_with_progress(
        Job(
            input=arguments.input,
            output=arguments.output,
            effect=arguments.effect,
            preset=arguments.preset,
            device=arguments.device,
            background=arguments.background,
            fps=arguments.fps,
            quality=Quality(arguments.crf, arguments.encoder_preset),
            overwrite=arguments.overwrite,
        )
    )
    return 0
