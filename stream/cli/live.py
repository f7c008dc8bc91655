"""Runs a feed into its outputs until it ends, fails or is interrupted, and says how it went."""

import logging
import time
from typing import Any

from layerflow.cli.progress import counted
from layerflow.cli.signals import Interrupted
from layerflow.errors import LayerflowError
from layerflow.media.live.journal import Journal
from layerflow.media.live.recorder import Recorder
from layerflow.pipeline.feed import Feed
from layerflow.pipeline.lanes import Lane
from layerflow.pipeline.outlets import Outlets, Plan

log = logging.getLogger("layerflow")
POLL_S = 0.1


def run_live(feed: Feed, plan: Plan) -> int:
    """The main thread only waits, so that a signal always finds it."""
    outlets, reported = Outlets(feed, plan), list[Lane[Any]]()
    try:
        with outlets:
            try:
                feed.start()
                while not feed.wait_finished(POLL_S):
                    _report_failures(outlets, reported)
            finally:
                feed.stop()
    except Interrupted as error:
        error.add_note(_closing_line(feed, outlets))
        raise
    _report_failures(outlets, reported)
    log.info("%s", _closing_line(feed, outlets))
    return 1 if reported else 0


def _report_failures(outlets: Outlets, reported: list[Lane[Any]]) -> None:
    """Raises the error of the last output to fail."""
    if outlets.encoding.error:
        raise outlets.encoding.error
    for lane in outlets.lanes:
        if lane.error and lane not in reported:
            reported.append(lane)
            if len(reported) == len(outlets.lanes) or not isinstance(lane.error, LayerflowError):
                raise lane.error
            log.error("%s; the other outputs go on", lane.error)


def _closing_line(feed: Feed, outlets: Outlets) -> str:
    counters, elapsed_s = feed.counters(), time.monotonic() - feed.origin_s
    frames = f"{counters.processed} of {counted(counters.frames_in, 'frame')} processed in {elapsed_s:.0f} s"
    losses = {
        "dropped": counters.dropped,
        "skipped for --max-fps": counters.skipped,
        "damaged": counters.damaged,
        "dropped by the encoder": outlets.pictures_dropped,
    }
    parts = [", ".join([frames, *(f"{number} {fate}" for fate, number in losses.items() if number)])]
    if counters.reconnects:
        parts.append(counted(counters.reconnects, "reconnection"))
    for output in (lane.output for lane in outlets.lanes):
        if isinstance(output, Recorder):
            parts.append(f"{output.name}: {counted(output.segments, 'segment')}")
        elif isinstance(output, Journal):
            parts.append(f"{output.name}: {counted(output.events, 'event')}")
    return "; ".join(parts)
