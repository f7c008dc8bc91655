"""Frames in, results out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf, isfinite

import numpy as np

from layerflow.errors import InputError
from layerflow.kernels.language import Array
from layerflow.kernels.program import Device, Program
from layerflow.limits import check_picture_size
from layerflow.model.devices import open_device
from layerflow.model.frame_step import record_frame_step
from layerflow.model.presets import Preset, find_preset
from layerflow.model.result import Result, Snapshot
from layerflow.model.window import look_back
from layerflow.options import DEFAULT_FPS


def frame_rate(fps: float | None) -> float:
    if fps is not None and not 0 < fps < inf:
        raise InputError(f"fps is {fps}, and must be a positive number")
    return fps or DEFAULT_FPS


def _check_frame(frame: Array) -> None:
    shape, kind = tuple(getattr(frame, "shape", ())), str(getattr(frame, "dtype", type(frame).__name__))
    # By name, since each tensor library has its own dtype objects.
    if not kind.endswith("uint8") or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"a frame must be an RGB uint8 array, height x width x 3, not {kind} {shape}")
    check_picture_size(shape[1], shape[0])


class _Run:
    """The model, recorded for frames of one size, and the results that wait in its window."""

    def __init__(self, device: Device, preset: Preset, shape: tuple[int, ...]) -> None:
        program = Program(device)
        self.device, self.frame = device, program.empty(shape, np.uint8)
        self.step_s, self.time_s = program.empty((1,)), inf
        self.step = record_frame_step(program, self.frame, self.step_s, preset)
        self.beliefs = look_back(program, self.step.slot, preset.look_ahead, preset.sweeps)
        self.replay = program.finish()
        self.waiting: deque[Result] = deque()

    def add(self, frame: Array, from_host: bool, index: int, time_s: float) -> None:
        keep = self.device.upload
        self.device.write(self.frame, frame)
        self.device.write(self.step_s, np.array([max(time_s - self.time_s, 0)], np.float32))
        self.time_s = time_s
        self.replay()
        cues = {name: keep(cue) for name, cue in self.step.cues.items()}
        state = keep(self.step.slot.picture), self.step.slot.q, keep(self.step.flows), cues
        self.waiting.append(Result(index, time_s, Snapshot(self.device, from_host, frame, *state)))

    def release(self, keep: int) -> list[Result]:
        results = []
        while len(self.waiting) > keep:
            result = self.waiting.popleft()
            q = self.device.upload(self.beliefs[len(self.waiting)])
            results.append(replace(result, snapshot=replace(result.snapshot, q=q)))
        return results


class Stream:
    """Results come `preset.look_ahead` frames late. A frame of another size starts the model afresh."""

    def __init__(self, preset: Preset, device: Device) -> None:
        self.preset, self.device, self.frames_seen = preset, device, 0
        self._run: _Run | None = None

    def push(self, frame: Array, time_s: float) -> list[Result]:
        _check_frame(frame)
        frame, from_host = self.device.adopt(frame)
        if not isfinite(time_s):
            raise InputError(f"a frame's time is {time_s}, and must be a number of seconds")
        results = []
        if self._run is None or self._run.frame.shape != frame.shape:
            results = self.flush()
            self._run = _Run(self.device, self.preset, frame.shape)
        self._run.add(frame, from_host, self.frames_seen, time_s)
        self.frames_seen += 1
        return results + self._run.release(keep=self.preset.look_ahead)

    def flush(self) -> list[Result]:
        return self._run.release(keep=0) if self._run else []

    def segment(self, frames: Iterable[tuple[Array, float]]) -> Iterator[Result]:
        try:
            for frame, time_s in frames:
                yield from self.push(frame, time_s)
        except Exception:
            yield from self.flush()  # the frames before a fault still get their results
            raise
        yield from self.flush()


def segment_timed(frames: Iterable[tuple[Array, float]], preset: str, device: str) -> Iterator[Result]:
    """One result for each pair of a frame and its time in seconds."""
    return Stream(find_preset(preset), open_device(device)).segment(frames)


class Segmenter:
    """For callers who push one frame at a time and want its result at once, so it never looks ahead."""

    def __init__(self, preset: str = "balanced", device: str = "auto", fps: float | None = None) -> None:
        self._fps = frame_rate(fps)
        self._stream = Stream(replace(find_preset(preset), look_ahead=0), open_device(device))

    @property
    def device(self) -> str:
        """The device in use: "cpu" or "cuda"."""
        return self._stream.device.name

    def push(self, frame: Array, time_s: float | None = None) -> Result:
        """Segments an RGB uint8 frame. Without `time_s`, frames are 1 / fps apart."""
        (result,) = self._stream.push(
            frame, self._stream.frames_seen / self._fps if time_s is None else time_s
        )
        return result
