"""The motion cue: how far a pixel's flow lies from the back layer's."""

from dataclasses import dataclass
from math import sqrt

from layerflow.kernels.affine import RESIDUAL
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.matching import mismatch_along
from layerflow.kernels.maths import clamp, length, log_ratio, mix, ramp
from layerflow.kernels.planes import copy
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.kernels.sampling import stays_in_view, warp
from layerflow.kernels.smoothing import blur
from layerflow.model.layer_flows import border_distance
from layerflow.model.observation import Observation, until_cut

_WEIGHT = 1.4
_MOST_FOR = 2.8
_MOST_AGAINST = 3.0
_EDGE_HEIGHT = 0.49  # flow bleeds across an outline, which lies at about half the figure's residual
_NOISE_FACTOR = 2.0
_LEAST_NOISE = 0.11  # pixels
_SPREAD_SHARE = 0.54
_NEWCOMER_WEIGHT = 0.043
_FAINT_SIGNAL = 0.83  # times the noise
_CLEAR_SIGNAL = 1.5
_VETO_WHEN_FAINT = 0.39
_TRUST_WITHOUT_GAIN = 0.16
_MATCH_SIGMA = 1.3
_FULL_GAIN = 1.2  # grey levels
_PERSISTENCE = 0.18


@dataclass(frozen=True)
class MotionCue:
    log_odds: Array
    figure: Array  # weights that pick out the figure, or what may become one
    activity: Array  # two values from 0 to 1: whether anything moves on its own, and how clearly
    mismatches: Array  # see compare_with_back


@Kernel
def _mismatches(
    y: Index, x: Index, out: Planes, current: Plane, previous: Plane, flow: Planes, back: Planes
) -> None:
    in_view = 1.0 if stays_in_view(back, y, x) else 0.0
    out[0, y, x] = in_view * mismatch_along(current, previous, flow, y, x)
    out[1, y, x] = in_view * mismatch_along(current, previous, back, y, x)


def compare_with_back(ops: Program, seen: Observation, flow: Array, sigma: float) -> Array:
    """The mismatch around each pixel along `flow`, and along the back layer's motion."""
    out = ops.empty(flow.shape)
    ops.run(_mismatches, flow.shape[1:], out, seen.pair.current, seen.pair.previous, flow, seen.back.surface)
    return blur(ops, out, sigma)


@Kernel
def _residual(y: Index, x: Index, out: Plane, flow: Planes, back: Planes) -> None:
    out[y, x] = length(flow[0, y, x] - back[0, y, x], flow[1, y, x] - back[1, y, x])


@Kernel
def _weigh(
    y: Index, x: Index, out: Planes, residual: Plane, predicted: Plane, inwards: Plane, affine: Values
) -> None:
    stands_out = ramp(residual[y, x], 3.0 * affine[RESIDUAL], 8.0 * affine[RESIDUAL])
    figure = predicted[y, x] * predicted[y, x] + _NEWCOMER_WEIGHT * inwards[y, x] * stands_out + 1e-6
    ground = 1.000001 - predicted[y, x]
    # Means of square roots, which a few wild vectors don't sway.
    out[0, y, x] = figure
    out[1, y, x] = figure * sqrt(residual[y, x])
    out[2, y, x] = ground
    out[3, y, x] = ground * sqrt(residual[y, x])


@Kernel
def _set_scale(i: Index, scale: Values, activity: Values, sums: Values, affine: Values) -> None:
    signal = sums[1] * sums[1] / (sums[0] * sums[0])
    spread = sums[3] * sums[3] / (sums[2] * sums[2])
    noise = max(_NOISE_FACTOR * mix(affine[RESIDUAL], spread, _SPREAD_SHARE), _LEAST_NOISE)
    scale[0] = max(_EDGE_HEIGHT * signal, noise)
    activity[1] = ramp(signal / noise, _FAINT_SIGNAL, _FAINT_SIGNAL + _CLEAR_SIGNAL)
    # When the figure pauses, a lack of motion says little.
    scale[1] = mix(_VETO_WHEN_FAINT, 1.0, activity[1])
    activity[0] = ramp(signal, 0.04, 0.1)


@Kernel
def _judge(y: Index, x: Index, cue: Plane, residual: Plane, mismatches: Planes, scale: Values) -> None:
    odds = clamp(_WEIGHT * log_ratio(residual[y, x], scale[0]), -_MOST_AGAINST, _MOST_FOR)
    gain = mismatches[1, y, x] - mismatches[0, y, x]
    # A flow that matches no better than the back layer's is likely a guess, as in a clear sky.
    trust = mix(_TRUST_WITHOUT_GAIN, 1.0, ramp(gain, 0.0, _FULL_GAIN)) if odds > 0.0 else scale[1]
    cue[y, x] = mix(trust * odds, cue[y, x], _PERSISTENCE)


def motion_cue(ops: Program, seen: Observation) -> MotionCue:
    shape, affine = seen.predicted.shape, seen.back.affine
    residual, weighted = ops.empty(shape), ops.empty((4, *shape))
    mismatches = compare_with_back(ops, seen, seen.flow, _MATCH_SIGMA)
    ops.run(_residual, shape, residual, seen.flow, seen.back.surface)
    ops.run(_weigh, shape, weighted, residual, seen.predicted, ops.upload(border_distance(shape)), affine)
    scale, activity = ops.empty((2,)), ops.empty((2,))
    ops.run(_set_scale, (1,), scale, activity, means(ops, weighted), affine)
    last_cue = until_cut(ops, seen.is_cut, shape)
    cue = warp(ops, last_cue, seen.flow)
    ops.run(_judge, shape, cue, residual, mismatches, scale)
    copy(ops, last_cue, cue)
    return MotionCue(cue, weighted[0], activity, mismatches)
