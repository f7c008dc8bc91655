"""Feeds frames to the recorded model, and hands out results as they leave its window."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf, isfinite
from typing import TYPE_CHECKING

import numpy as np

from layerflow.errors import InputError
from layerflow.kernels.language import Array
from layerflow.kernels.program import Device, Program
from layerflow.limits import check_picture_size
from layerflow.model.devices import open_device
from layerflow.model.frame_step import FrameStep
from layerflow.model.hints import Hint, draw_hints
from layerflow.model.objects import Tracker
from layerflow.model.presets import Preset, find_preset
from layerflow.model.result import Result, Snapshot
from layerflow.model.settings import Settings
from layerflow.model.window import look_back
from layerflow.model.zones import Zone

if TYPE_CHECKING:
    from layerflow.networks import Network


def _check_frame(frame: Array) -> None:
    shape, kind = tuple(getattr(frame, "shape", ())), str(getattr(frame, "dtype", type(frame).__name__))
    # By name, since each tensor library has its own dtype objects.
    if not kind.endswith("uint8") or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"a frame must be an RGB uint8 array, height x width x 3, not {kind} {shape}")
    check_picture_size(shape[1], shape[0])


class _Recording:
    """The model, recorded for frames of one size."""

    def __init__(
        self,
        device: Device,
        shape: tuple[int, ...],
        preset: Preset,
        settings: Settings,
        network: "Network | None",
    ) -> None:
        program = Program(device)
        self._device, self.frame, self._time_s = device, program.empty(shape, np.uint8), inf
        self.step = FrameStep(program, self.frame, preset, settings, network)
        self.beliefs = look_back(program, self.step.slot, preset.look_ahead, preset.sweeps)
        self._replay = program.finish()

    def play(self, frame: Array, from_host: bool, time_s: float, hints: list[Hint]) -> Snapshot:
        """The snapshot's Q is filled in when its frame leaves the window."""
        device, step, keep = self._device, self.step, self._device.upload
        if hints:
            step.cues.hints.give(
                draw_hints(hints, device.download(frame), device.download(step.slot.q) > 0.5)
            )
        step.continuity.advance(max(time_s - self._time_s, 0), insist=bool(hints))
        self._time_s = time_s
        device.write(self.frame, frame)
        self._replay()
        cues = {name: keep(cue) for name, cue in step.cues.by_name.items()}
        return Snapshot(device, from_host, frame, keep(step.slot.picture), None, keep(step.flows), cues)


class Stream:
    """Results come `look_ahead` frames late. A frame of another size starts the model afresh."""

    def __init__(self, settings: Settings, may_look_ahead: bool) -> None:
        preset = find_preset(settings.preset)
        self._preset = preset if may_look_ahead else replace(preset, look_ahead=0)
        self._settings, self.device, self._network = settings, open_device(settings.device), None
        if settings.model is not None:
            from layerflow.networks import load_network

            self._network = load_network(settings.model)
        self.frames_seen, self.hints = 0, list(settings.hints)
        self._recording: _Recording | None = None
        self._waiting: deque[tuple[int, float, Snapshot, Array]] = deque()
        self._tracker = Tracker()

    def set_zones(self, zones: Sequence[Zone]) -> None:
        self._settings = replace(self._settings, zones=zones)
        if self._recording:
            self._recording.step.cues.set_zones(zones)

    def push(self, frame: Array, time_s: float) -> list[Result]:
        _check_frame(frame)
        if not isfinite(time_s):
            raise InputError(f"a frame's time is {time_s}, and must be a number of seconds")
        frame, from_host = self.device.adopt(frame)
        hints = self._take_due_hints(*frame.shape[:2])
        results = []
        if self._recording is None or self._recording.frame.shape != frame.shape:
            results = self.flush()
            self._recording = _Recording(
                self.device, frame.shape, self._preset, self._settings, self._network
            )
        snapshot = self._recording.play(frame, from_host, time_s, hints)
        self._waiting.append(
            (self.frames_seen, time_s, snapshot, self.device.upload(self._recording.step.changes))
        )
        self.frames_seen += 1
        return results + self.flush(keep=self._preset.look_ahead)

    def _take_due_hints(self, height: int, width: int) -> list[Hint]:
        due = [hint for hint in self.hints if hint.frame <= self.frames_seen]
        for hint in due:
            self.hints.remove(hint)
        for hint in due:
            hint.check_fits(height, width)
        return due

    def flush(self, keep: int = 0) -> list[Result]:
        results, download = [], self.device.download
        while self._recording and len(self._waiting) > keep:
            index, time_s, shot, changes = self._waiting.popleft()
            shot = replace(shot, q=self.device.upload(self._recording.beliefs[len(self._waiting)]))
            q, (is_cut, is_relit) = download(shot.q), download(changes).tolist()
            objects = self._tracker.update(
                q, download(shot.flows[0]), shot.frame.shape[:2], time_s, bool(is_cut)
            )
            changed = index > 0 and bool(is_cut or is_relit)
            results.append(Result(index, time_s, objects, changed, bool(q.max() > 0.5), shot))
        return results

    def segment(self, frames: Iterable[tuple[Array, float]]) -> Iterator[Result]:
        try:
            for frame, time_s in frames:
                yield from self.push(frame, time_s)
        except Exception:
            yield from self.flush()  # the frames before a fault still get their results
            raise
        yield from self.flush()
