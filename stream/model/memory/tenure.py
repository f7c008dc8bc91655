"""Which parts of the figure may stay figure, and which the memory should take in as ground.

Three things are taken in: a ghost, where something has left; restless ground, such as leaves or water,
which moves but gets nowhere; and a figure that has rested for its time. All is at half the working size.
"""

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values, inline
from layerflow.kernels.maths import mix, ramp
from layerflow.kernels.planes import as_stack, copy, step_x, step_y
from layerflow.kernels.program import Program
from layerflow.kernels.sampling import warp
from layerflow.kernels.sizes import enlarge, halve
from layerflow.kernels.smoothing import blur
from layerflow.model.continuity import STEP, share_of
from layerflow.model.observation import Observation, until_cut

_SHORT_TRAVEL = 3.0  # pixels
_LONG_TRAVEL = 7.0
_PROOF_SPREAD = 1.15
_CHROMA_WEIGHT = 1.5
_OUTLINE_SIGMA = 2.5
_OUTLINE_FLOOR = 0.15
_GHOST_OUTLINE = 0.15
_PROVEN_GHOST_OUTLINE = 0.25
_GHOST_DELAY_S = 0.15
_TRUE_OUTLINE = 0.3
_RESTING_SPEED = 0.3  # pixels a frame
_RESTLESS_SPAN_S = 1.5


@Kernel
def _prove(
    y: Index, x: Index, out: Planes, carried: Plane, progress: Planes, q: Plane, hinted: Plane
) -> None:
    proof = max(_PROOF_SPREAD * carried[y, x] - 0.1, ramp(progress[0, y, x], _SHORT_TRAVEL, _LONG_TRAVEL))
    out[0, y, x] = ramp(q[y, x], 0.02, 0.3) * min(max(proof, hinted[y, x]), 1.0)
    out[1, y, x] = progress[1, y, x]


def prove_travel(ops: Program, seen: Observation, progress: Array, q: Array, hinted: Array) -> Array:
    """Two planes: proof, from 0 to 1, that the figure has once come some way or was hinted; and its speed."""
    last_proof, out = until_cut(ops, seen.is_cut, q.shape), ops.empty(progress.shape)
    ops.run(_prove, q.shape, out, warp(ops, last_proof, seen.flow), progress, q, hinted)
    copy(ops, last_proof, out[0])
    return out


@inline
def _edge(planes: Planes, y: int, x: int, across: float, down: float) -> float:
    total = 0.0
    for z in range(3):
        along = across * (step_x(planes, z, y, x, 1) - step_x(planes, z, y, x, -1))
        along += down * (step_y(planes, z, y, x, 1) - step_y(planes, z, y, x, -1))
        total += abs(along) * (1.0 if z == 0 else _CHROMA_WEIGHT)
    return total


@Kernel
def _outlines(
    y: Index, x: Index, out: Planes, q: Planes, picture: Planes, remembered: Planes, gain: Plane
) -> None:
    across = step_x(q, 0, y, x, 1) - step_x(q, 0, y, x, -1)
    down = step_y(q, 0, y, x, 1) - step_y(q, 0, y, x, -1)
    out[0, y, x] = _edge(picture, y, x, across, down) / gain[y, x]
    out[1, y, x] = _edge(remembered, y, x, across, down)


@Kernel
def _judge(
    y: Index,
    x: Index,
    intake: Plane,
    rested_s: Plane,
    gone_s: Plane,
    q: Plane,
    travel: Planes,
    outlines: Planes,
    clock: Values,
    still_s: Values,
    longest_rest_s: float,
) -> None:
    # From -1, where the outline is only in the memory, to 1, where it is only in the picture.
    outline = (outlines[0, y, x] - outlines[1, y, x]) / (
        outlines[0, y, x] + outlines[1, y, x] + _OUTLINE_FLOOR
    )
    rests = travel[1, y, x] < _RESTING_SPEED
    rested = rested_s[y, x] + clock[STEP] if rests else 0.8 * rested_s[y, x]
    rested_s[y, x] = rested if q[y, x] > 0.1 else 0.0
    looks_gone = (
        rests & (q[y, x] > 0.1) & (outline < -mix(_GHOST_OUTLINE, _PROVEN_GHOST_OUTLINE, travel[0, y, x]))
    )
    gone_s[y, x] = gone_s[y, x] + clock[STEP] if looks_gone else 0.0
    is_ghost = gone_s[y, x] > travel[0, y, x] * _GHOST_DELAY_S
    proof = max(travel[0, y, x], ramp(outline, 0.5 * _TRUE_OUTLINE, _TRUE_OUTLINE))
    restless = (1.0 - proof) * share_of(clock[STEP], min(_RESTLESS_SPAN_S, 0.2 * still_s[0] + 0.2))
    intake[y, x] = 1.0 if is_ghost | (rested > longest_rest_s) else restless


def judge_intake(
    ops: Program,
    seen: Observation,
    q: Array,
    travel: Array,
    pictures: tuple[Array, Array, Array],
    rest_s: float,
) -> Array:
    """The chance that a figure pixel is stored as ground. `pictures`: present, memory and gain."""
    outlines, intake = ops.empty((2, *q.shape)), ops.empty(q.shape)
    ops.run(_outlines, q.shape, outlines, as_stack(q), *pictures)
    pooled = enlarge(ops, blur(ops, halve(ops, halve(ops, outlines)), _OUTLINE_SIGMA), q.shape)
    timers = until_cut(ops, seen.is_cut, (2, *q.shape))
    ops.run(
        _judge,
        q.shape,
        intake,
        timers[0],
        timers[1],
        q,
        travel,
        pooled,
        seen.clock,
        seen.camera.still_s,
        min(rest_s, 1e30),
    )
    return intake
