"""The subject cue: where a camera that follows something tends to have it, and how such a thing looks.

It stands out from the border, has some texture, stays in one piece, and moves less in the picture than the
ground does. None of that holds for a fixed camera, where this cue is silent.
"""

from math import sqrt

from layerflow.kernels.affine import centred
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values, inline
from layerflow.kernels.maths import clamp, length, log_ratio, mix, ramp
from layerflow.kernels.planes import clear, copy
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.kernels.sampling import warp
from layerflow.model.cues.motion import MotionCue
from layerflow.model.layer_flows import border_distance
from layerflow.model.observation import Observation, until_cut

_BIAS = 0.69
_BORDER_WEIGHT = 1.7
_BORDER_WIDTH = 0.32
_CENTRE_WEIGHT = 0.22
_NEAR_WEIGHT = 0.15
_NEAR_REACH = 5.5  # squared standard deviations of the figure's extent
_NEAR_PADDING = 0.013
_SALIENCY_WEIGHT = 0.46
_SALIENCY_SHARE = 0.96  # of the figure's own, where the cue changes sign
_MOST_SALIENT = 0.56
_TEXTURE_WEIGHT = 0.52
_TEXTURE_SHARE = 0.68
_STEADY_WEIGHT = 0.36
_STEADY_PADDING = 0.3  # pixels
_SPEED_PERSISTENCE = 0.94
_FOCUS = 14.0
_CENTRAL_FOCUS = 3.5
_FAINT_GAIN = 0.82
_MOST_FAR = 3.0
_FAINT_BIAS = 0.18


@inline
def _squared_deviations(position: float, sums: Values, first: int) -> float:
    mean = sums[first] / sums[0]
    return (
        (position - mean) * (position - mean) / (abs(sums[first + 1] / sums[0] - mean * mean) + _NEAR_PADDING)
    )


@inline
def _apart(down: float, across: float, sums: Values) -> float:
    """From the figure's centre, in squared standard deviations of its extent."""
    return _squared_deviations(across, sums, 3) + _squared_deviations(down, sums, 5)


@Kernel
def _describe(
    y: Index, x: Index, out: Planes, figure: Plane, saliency: Plane, texture: Plane, last_sums: Values
) -> None:
    down = centred(y, figure.shape[0])
    across = centred(x, figure.shape[1])
    # Far parts count less, so that the description settles on one piece, and rather on a central one.
    apart = _apart(down, across, last_sums) if last_sums[0] > 0.0 else 0.0
    falloff = 1.0 / (1.0 + apart / _FOCUS + _CENTRAL_FOCUS * (down * down + across * across))
    weight = figure[y, x] * falloff * falloff
    out[0, y, x] = weight
    out[1, y, x] = weight * saliency[y, x]
    out[2, y, x] = weight * texture[y, x]
    out[3, y, x] = weight * across
    out[4, y, x] = weight * across * across
    out[5, y, x] = weight * down
    out[6, y, x] = weight * down * down


@Kernel
def _track_speeds(y: Index, x: Index, speeds: Planes, flow: Planes, back: Planes) -> None:
    speeds[0, y, x] = mix(length(flow[0, y, x], flow[1, y, x]), speeds[0, y, x], _SPEED_PERSISTENCE)
    speeds[1, y, x] = mix(length(back[0, y, x], back[1, y, x]), speeds[1, y, x], _SPEED_PERSISTENCE)


@Kernel
def _judge(
    y: Index,
    x: Index,
    cue: Plane,
    saliency: Plane,
    texture: Plane,
    speeds: Planes,
    inwards: Plane,
    sums: Values,
    moving: Values,
    activity: Values,
) -> None:
    down = centred(y, cue.shape[0])
    across = centred(x, cue.shape[1])
    apart = _apart(down, across, sums)
    salient = log_ratio(saliency[y, x] + 1.0, _SALIENCY_SHARE * sums[1] / sums[0] + 1.0)
    textured = log_ratio(texture[y, x] + 1.0, _TEXTURE_SHARE * sums[2] / sums[0] + 1.0)
    steady = log_ratio(speeds[1, y, x] + _STEADY_PADDING, speeds[0, y, x] + _STEADY_PADDING)
    odds = _BIAS + _CENTRE_WEIGHT * (0.6 - length(across, down))
    odds -= _BORDER_WEIGHT * (1.0 - ramp(inwards[y, x], 0.0, _BORDER_WIDTH))
    odds += _NEAR_WEIGHT * clamp(1.0 - sqrt(apart / _NEAR_REACH), -_MOST_FAR, 1.0)
    odds += _SALIENCY_WEIGHT * clamp(salient, -1.5, _MOST_SALIENT)
    odds += _TEXTURE_WEIGHT * clamp(textured, -2.0, 1.0)
    odds += _STEADY_WEIGHT * clamp(steady, -1.5, 1.5)
    odds = mix(_FAINT_GAIN * odds + _FAINT_BIAS - 0.1, odds, activity[1])
    # Looks alone make no figure.
    cue[y, x] = moving[0] * (activity[0] * odds if odds > 0.0 else odds)


def subject_cue(ops: Program, seen: Observation, motion: MotionCue) -> Array:
    shape = seen.predicted.shape
    cue, last_speeds = ops.empty(shape), until_cut(ops, seen.is_cut, (2, *shape))
    sums = until_cut(ops, seen.is_cut, (7,))
    clear(ops, cue)
    with ops.when(seen.camera.is_moving):
        described = ops.empty((7, *shape))
        ops.run(_describe, shape, described, motion.figure, seen.saliency, seen.texture, sums)
        copy(ops, sums, means(ops, described))
        speeds = warp(ops, last_speeds, seen.flow)
        ops.run(_track_speeds, shape, speeds, seen.flow, seen.back.surface)
        copy(ops, last_speeds, speeds)
        looks = seen.saliency, seen.texture, speeds, ops.upload(border_distance(shape)), sums
        ops.run(_judge, shape, cue, *looks, seen.camera.moving, motion.activity)
    return cue
