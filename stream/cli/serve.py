"""`layerflow serve`: a page for visitors' cameras and for feeds, with WHIP in and WHEP out."""

import argparse
import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Any

from layerflow.cli.recipe_options import add_recipe_options, read_recipe
from layerflow.errors import InputError
from layerflow.server.config import OWNER_VARIABLE, VIEWER_VARIABLE, Config, Tokens, check_feed_name

_HOST_NAME = r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?"


def add_parser(subparsers: Any) -> None:
    summary = "serve a page that processes visitors' cameras and shows feeds"
    parser = subparsers.add_parser(
        "serve",
        help=summary,
        description=f"{summary.capitalize()}.",
        epilog=f"Tokens are new at each start, unless {OWNER_VARIABLE} and {VIEWER_VARIABLE} set them.",
    )
    parser.set_defaults(command=serve)
    add = parser.add_argument
    add("feeds", nargs="*", metavar="[NAME=]SOURCE", help="a webcam, a stream's address, or a file to loop")
    add("--whip", action="append", default=[], metavar="NAME", help="a feed to publish to; repeatable")
    add("--max-fps", type=float, metavar="FPS", help="analyse at most so many frames a second of each source")

    add = parser.add_argument_group("network").add_argument
    add("--host", type=_address, default=Config.host, help="the address to listen on (default: %(default)s)")
    add(
        "--port", type=_whole(0, 65535), default=Config.port, help="0 takes a free one (default: %(default)s)"
    )
    add(
        "--allow-host",
        type=_matching(_HOST_NAME, "a host name, without a scheme or port"),
        action="append",
        default=[],
        metavar="NAME",
        help="a name by which browsers reach this server; repeatable",
    )
    add("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this certificate chain, in PEM")
    add("--tls-key", type=Path, metavar="FILE", help="its key, unless the certificate's file holds it")
    add(
        "--stun",
        type=_matching(_HOST_NAME + "(:[0-9]{1,5})?", "HOST or HOST:PORT"),
        metavar="HOST[:PORT]",
        help="a STUN server, for a server behind NAT (default: none)",
    )
    add(
        "--max-peers",
        type=_whole(1, 10_000),
        default=Config.max_peers,
        metavar="N",
        help="viewers and cameras at once (default: %(default)s)",
    )
    add(
        "--max-cameras",
        type=_whole(0, 10_000),
        default=Config.max_cameras,
        metavar="N",
        help="visitors' cameras at once; 0 takes none (default: %(default)s)",
    )
    add_recipe_options(parser)


def serve(arguments: argparse.Namespace) -> int:
    config = Config(
        host=arguments.host,
        port=arguments.port,
        host_names=arguments.allow_host,
        tls_cert=arguments.tls_cert,
        tls_key=arguments.tls_key,
        stun=arguments.stun,
        max_peers=arguments.max_peers,
        max_cameras=arguments.max_cameras,
        tokens=Tokens.from_environment(),
    )
    sources = [_named(text, number) for number, text in enumerate(arguments.feeds, 1)]
    for name in [*(name for name, _ in sources), *arguments.whip]:
        check_feed_name(name)
    if arguments.effect == "alpha":
        raise InputError("a browser's video has no transparency: use --effect replace, or --effect mask")

    from layerflow.pipeline.feed import Feed
    from layerflow.pipeline.painter import Painter
    from layerflow.server import running
    from layerflow.server.relay import Relay
    from layerflow.server.site import Site

    recipe = read_recipe(arguments)
    Painter(recipe).close()  # A bad background is the owner's to hear of, now.
    feeds: list[Feed | Relay] = [Feed(name, source, recipe, arguments.max_fps) for name, source in sources]
    running.serve(Site(config, [*feeds, *(Relay(name, recipe) for name in arguments.whip)], recipe))
    return 0


def _named(text: str, number: int) -> tuple[str, str]:
    """A name is never made from the source, of which viewers learn nothing."""
    match = re.fullmatch(r"([\w -]+)=(.*)", text, re.DOTALL)
    return (match[1], match[2]) if match else (f"feed{number}", text)


def _address(text: str) -> IPv4Address | IPv6Address:
    try:
        return Config.host if text == "localhost" else ip_address(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an IP address, such as 0.0.0.0 for all") from None


def _whole(low: int, high: int) -> Callable[[str], int]:
    def whole(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,9}", text) and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"must be a whole number from {low} to {high}, not {text!r}")
        return int(text)

    return whole


def _matching(pattern: str, meaning: str) -> Callable[[str], str]:
    def matching(text: str) -> str:
        if not re.fullmatch(pattern, text.lower()):
            raise argparse.ArgumentTypeError(f"{text!r} is not {meaning}")
        return text.lower()

    return matching
