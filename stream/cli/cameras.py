"""`layerflow cameras`: the webcams that `run` can read."""

import argparse
from typing import Any

from layerflow.errors import InputError


def add_parser(subparsers: Any) -> None:
    summary = "list the webcams, with the number that `run` takes"
    parser = subparsers.add_parser("cameras", help=summary, description=f"{summary.capitalize()}.")
    parser.set_defaults(command=cameras)


def cameras(arguments: argparse.Namespace) -> int:
    from layerflow.media.live.cameras import list_cameras

    found = list_cameras()
    if not found:
        raise InputError("no webcam was found: plug one in, and allow this program to use it")
    for camera in found:
        print(f"{camera.number}  {camera.name}")
    return 0
