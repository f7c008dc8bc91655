"""Joins the cues into one sum of log-odds."""

from collections.abc import Sequence

import numpy as np

from layerflow.kernels.bilateral import BilateralFilter
from layerflow.kernels.language import Array, Index, Kernel, Plane, Values
from layerflow.kernels.maths import clamp, mix
from layerflow.kernels.planes import add_to, clear, fill
from layerflow.kernels.program import Ops, Program
from layerflow.kernels.sizes import add_up, halve
from layerflow.model.continuity import Continuity
from layerflow.model.cues.classes import ClassCue
from layerflow.model.cues.colour import colour_cue
from layerflow.model.cues.hint import HintCue
from layerflow.model.cues.memory import MemoryCue
from layerflow.model.cues.motion import motion_cue
from layerflow.model.cues.network import NetworkCue
from layerflow.model.cues.objectness import ObjectnessCue
from layerflow.model.cues.plate import PlateCue
from layerflow.model.cues.rivalry import rivalry_cue
from layerflow.model.cues.subject import subject_cue
from layerflow.model.cues.travel import travel_cue
from layerflow.model.observation import Observation
from layerflow.model.setup import Setup, uses_supervoxels
from layerflow.model.zones import Zone, watched

_MOTION_BESIDE_MEMORY = 0.2
_STILLNESS_BESIDE_MEMORY = 0.1
_MOTION_BESIDE_OBJECTNESS = 0.55
_SUBJECT_BESIDE_OBJECTNESS = 0.7
_BENEFIT_OF_THE_DOUBT = 1.3
_OUTSIDE_ZONES = -50.0


@Kernel
def _yield_to_memory(y: Index, x: Index, out: Plane, motion: Plane, trust: Plane) -> None:
    """The memory knows better: leaves move and are ground, and a figure at rest is still figure."""
    share = _MOTION_BESIDE_MEMORY if motion[y, x] > 0.0 else _STILLNESS_BESIDE_MEMORY
    out[y, x] = motion[y, x] * mix(1.0, share, trust[y, x])


@Kernel
def _yield_to_objectness(y: Index, x: Index, cue: Plane, moving: Values, share: float) -> None:
    cue[y, x] *= mix(1.0, share, moving[0])


@Kernel
def _take_either(y: Index, x: Index, total: Plane, cue: Plane) -> None:
    total[y, x] = max(total[y, x], cue[y, x])


@Kernel
def _obey(y: Index, x: Index, q: Plane, orders: Plane) -> None:
    q[y, x] = clamp(q[y, x] + 0.1 * orders[y, x], 0.0, 1.0)


def obey(ops: Ops, q: Array, orders: Array) -> None:
    """Lets hints and zones overrule a Q that was found without them."""
    ops.run(_obey, q.shape, q, orders)


def _network_cue(
    ops: Program, seen: Observation, continuity: Continuity, setup: Setup
) -> NetworkCue | ClassCue | None:
    if setup.network is None:
        return None
    if setup.classes is None:
        return NetworkCue(ops, seen, continuity, setup.network)
    sweeps = 0 if uses_supervoxels(setup.settings) else setup.preset.sweeps // 2
    return ClassCue(ops, seen, continuity, setup.network, setup.classes, sweeps)


class Cues:
    def __init__(
        self,
        ops: Program,
        seen: Observation,
        continuity: Continuity,
        bilateral: BilateralFilter,
        setup: Setup,
    ) -> None:
        self._ops, self._rest_s = ops, setup.settings.rest_s
        with ops.aside():
            self._plate, rivalry = PlateCue(ops, seen), rivalry_cue(ops, seen)
        raw_motion = motion_cue(ops, seen)
        subject = subject_cue(ops, seen, raw_motion)
        self.memory = MemoryCue(ops, seen, raw_motion.log_odds)
        motion = ops.empty(subject.shape)
        ops.run(_yield_to_memory, motion.shape, motion, raw_motion.log_odds, self.memory.trust)
        teachers = {"motion": motion, "rivalry": rivalry}
        if setup.feature_weights:
            teachers["objectness"] = ObjectnessCue(
                ops, seen, continuity, raw_motion, setup.feature_weights
            ).log_odds
            for cue, share in (motion, _MOTION_BESIDE_OBJECTNESS), (subject, _SUBJECT_BESIDE_OBJECTNESS):
                ops.run(_yield_to_objectness, cue.shape, cue, seen.camera.moving, share)
        ops.join()
        teacher = add_up(ops, [*teachers.values(), halve(ops, self.memory.log_odds)])
        colour = colour_cue(ops, seen, teacher, subject, self.memory.trust)
        self._travel = travel_cue(ops, seen, raw_motion, colour)
        self.by_name = {
            **teachers,
            "subject": subject,
            "colour": colour,
            "travel": self._travel.log_odds,
            "plate": self._plate.log_odds,
            "memory": self.memory.log_odds,
        }
        if setup.settings.inclusive:
            self.by_name["doubt"] = ops.empty(motion.shape)
            fill(ops, self.by_name["doubt"], _BENEFIT_OF_THE_DOUBT)
        with ops.when(seen.is_cut):
            for cue in self.by_name.values():
                clear(ops, cue)
        total = add_up(ops, list(self.by_name.values()))
        self.network = _network_cue(ops, seen, continuity, setup)
        if self.network:
            self.by_name["network"] = self.network.log_odds
            if setup.settings.inclusive:
                ops.run(_take_either, total.shape, total, self.network.log_odds)
            else:
                self.network.decide(total)
        self.hints = HintCue(ops, seen, bilateral)
        self._outside_zones = ops.zeros(total.shape)
        self.set_zones(setup.settings.zones)
        self.orders = add_up(ops, [self.hints.log_odds, self._outside_zones])
        add_to(ops, total, self.orders)
        self.total = total

    def set_zones(self, zones: Sequence[Zone]) -> None:
        outside = ~watched(zones, self._outside_zones.shape)
        self._ops.device.write(self._outside_zones, np.float32(_OUTSIDE_ZONES) * outside)

    def learn(self, small_q: Array) -> None:
        self._plate.learn(small_q)
        self.memory.learn(small_q, self._travel.progress, halve(self._ops, self.hints.log_odds), self._rest_s)
