"""The travel cue: what has come some way, by a flow that clearly fits, is figure whatever it looks like.

Leaves and water also move, but they get nowhere. Flow bleeds across outlines and follows shadows, so
this cue speaks only for a figure that colour can't find.
"""

from dataclasses import dataclass

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.maths import length, log_ratio, mix, ramp
from layerflow.kernels.planes import copy
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.kernels.sampling import warp
from layerflow.kernels.sizes import halve
from layerflow.model.continuity import AGE, STEP, share_of
from layerflow.model.cues.motion import MotionCue
from layerflow.model.observation import Observation, until_cut

_SPAN_S = 2.0
_MISMATCH_PADDING = 0.5  # levels
_CLEAR_FIT = 0.55  # the log of how much better than the back layer's the flow fits
_CLEAR_FIT_MOVING = 0.8  # parallax travels too
_FIT_WIDTH = 0.25
_SHORT_WAY = 2.5  # pixels at half the working size
_LONG_WAY = 5.0
_WEIGHT_IN_PLACE = 8.0
_WEIGHT_MOVING = 6.0
_CAMOUFLAGE = 0.87  # the share of what travels that has the ground's colours
_START_S = 0.2  # so soon after a cut nothing can have come far, and its pace counts instead


@dataclass(frozen=True)
class TravelCue:
    log_odds: Array
    progress: Array  # two planes: the way that a pixel has come against the ground, and its present speed


@Kernel
def _follow(
    y: Index,
    x: Index,
    sure: Planes,
    progress: Planes,
    way: Planes,
    flow: Planes,
    back: Planes,
    mismatches: Planes,
    predicted: Plane,
    colour: Plane,
    clock: Values,
    moving: Values,
) -> None:
    fit = log_ratio(mismatches[1, y, x] + _MISMATCH_PADDING, mismatches[0, y, x] + _MISMATCH_PADDING)
    # Ground that a figure uncovers must not inherit its way.
    belongs = max(ramp(predicted[y, x], 0.02, 0.3), ramp(fit, 0.0, _CLEAR_FIT))
    kept = 1.0 - share_of(clock[STEP], _SPAN_S)
    u = flow[0, y, x] - back[0, y, x]
    v = flow[1, y, x] - back[1, y, x]
    way[0, y, x] = belongs * (kept * way[0, y, x] + u)
    way[1, y, x] = belongs * (kept * way[1, y, x] + v)
    progress[0, y, x] = length(way[0, y, x], way[1, y, x])
    progress[1, y, x] = length(u, v)
    far = ramp(progress[0, y, x] * max(1.0, _START_S / max(clock[AGE], 0.04)), _SHORT_WAY, _LONG_WAY)
    clear_fit = mix(_CLEAR_FIT, _CLEAR_FIT_MOVING, moving[0])
    sure[0, y, x] = far * ramp(fit, clear_fit, clear_fit + _FIT_WIDTH)
    sure[1, y, x] = sure[0, y, x] if colour[y, x] < 0.0 else 0.0


@Kernel
def _judge(y: Index, x: Index, cue: Plane, sure: Plane, sums: Values, moving: Values) -> None:
    camouflage = ramp(sums[1] / (sums[0] + 1e-5), _CAMOUFLAGE, _CAMOUFLAGE + 0.08)
    cue[y, x] = mix(_WEIGHT_IN_PLACE, _WEIGHT_MOVING, moving[0]) * camouflage * sure[y, x]


def travel_cue(ops: Program, seen: Observation, motion: MotionCue, colour: Array) -> TravelCue:
    shape = seen.predicted.shape
    travel = TravelCue(ops.empty(shape), ops.empty((2, *shape)))
    last_way = until_cut(ops, seen.is_cut, (2, *shape))
    way, flows = warp(ops, last_way, seen.flow), (seen.flow, seen.back.surface)
    context = motion.mismatches, seen.predicted, halve(ops, colour), seen.clock, seen.camera.moving
    sure = ops.empty((2, *shape))
    ops.run(_follow, shape, sure, travel.progress, way, *flows, *context)
    ops.run(_judge, shape, travel.log_odds, sure[0], means(ops, sure), seen.camera.moving)
    copy(ops, last_way, way)
    return travel
