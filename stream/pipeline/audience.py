"""Those who take a feed's pictures, sound or events."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import av
import numpy as np

from layerflow.media.live.arrivals import Sound
from layerflow.media.yuv import Yuv420, yuv_frame
from layerflow.model.events import Event

log = logging.getLogger("layerflow")
OnPicture = Callable[[av.VideoFrame, float], object]
OnSound = Callable[[Sound], object]
OnEvent = Callable[[Event, np.ndarray], object]


@dataclass(frozen=True, eq=False)
class Subscription:
    audience: "Audience"
    on_picture: OnPicture | None
    on_sound: OnSound | None
    on_event: OnEvent | None

    def close(self) -> None:
        """A call that is under way may still arrive."""
        self.audience.leave(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Audience:
    """`present` is set while there is a member."""

    def __init__(self, present: threading.Event) -> None:
        self._present, self._lock, self._yuv = present, threading.Lock(), Yuv420()
        self.members: tuple[Subscription, ...] = ()

    def join(self, member: Subscription) -> Subscription:
        with self._lock:
            self.members = (*self.members, member)
            self._present.set()
        return member

    def leave(self, member: Subscription) -> None:
        with self._lock:
            self.members = tuple(other for other in self.members if other is not member)
            if not self.members:
                self._present.clear()

    def show(self, picture: np.ndarray, time_s: float, received_s: float) -> None:
        if takers := [(member, member.on_picture) for member in self.members if member.on_picture]:
            planes = self._yuv.planes(picture)
            for member, on_picture in takers:
                self._call(member, on_picture, yuv_frame(planes, time_s), received_s)

    def play(self, sound: Sound) -> None:
        for member in self.members:
            if member.on_sound:
                self._call(member, member.on_sound, sound)

    def announce(self, events: list[Event], picture: np.ndarray) -> None:
        for event in events:
            for member in self.members:
                if member.on_event:
                    self._call(member, member.on_event, event, picture)

    def _call(self, member: Subscription, callback: Callable[..., object], *arguments: object) -> None:
        try:
            callback(*arguments)
        except Exception:
            log.exception("a subscriber failed, and gets nothing more")
            self.leave(member)
