"""Serves a site until it is interrupted, or has nothing left to show."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

from yarl import URL

from layerflow.pipeline.feed import TICK_S, Feed
from layerflow.server.config import Config
from layerflow.server.listener import listening
from layerflow.server.relay import Relay
from layerflow.server.site import Site

log = logging.getLogger("layerflow")


def serve(site: Site) -> None:
    feeds = list(site.feeds.values())
    with ThreadPoolExecutor(len(feeds) + 1) as stopping, listening(site) as address:
        try:
            for feed in feeds:
                feed.start()
            _announce(site, address)
            _watch_over(site)
        finally:
            for feed in feeds:  # All at once, and while the peers close, since each may wait a moment.
                stopping.submit(feed.stop)


def _announce(site: Site, address: URL) -> None:
    """Tokens go to standard output, and never to the log."""
    config = site.config
    lines = [
        f"owner:   {address.with_query(token=config.tokens.owner)}",
        f"viewers: {address.with_query(token=config.tokens.viewer)}",
        *(
            f"WHIP:    {address}feeds/{name}/whip"
            for name, feed in site.feeds.items()
            if isinstance(feed, Relay)
        ),
    ]
    print("\n".join(lines), flush=True)
    _warn_of_exposure(config)


def _warn_of_exposure(config: Config) -> None:
    if config.host.is_unspecified and not config.host_names:
        log.info("on other machines, put this one's address in the place of localhost")
    if not (config.host.is_loopback or config.tls_cert):
        log.warning(
            "without --tls-cert, tokens cross the network in the clear, and browsers withhold cameras"
        )


def _watch_over(site: Site) -> None:
    """A feed that fails leaves the rest alone. If it was the last thing to serve, its error is raised."""
    running = list(site.feeds.values())
    while running or site.config.max_cameras:
        time.sleep(TICK_S)
        for feed in list(running):
            if isinstance(feed, Feed) and (counters := feed.counters()).state in ("failed", "stopped"):
                running.remove(feed)
                if feed.error and not (running or site.config.max_cameras):
                    raise feed.error
                log.warning("%s: %s", feed.name, counters.problem or "the source has ended")
