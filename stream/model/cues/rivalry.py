"""The rivalry cue: which layer's motion as a whole explains a pixel better, while the camera moves.

The motion cue calls figure whatever the back layer does not explain. This one doubts what the front
layer does not explain either, such as water and parallax.
"""

from layerflow.kernels.affine import SUPPORT
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.maths import clamp, length, log_ratio, ramp
from layerflow.kernels.planes import clear
from layerflow.kernels.program import Program
from layerflow.model.cues.motion import compare_with_back
from layerflow.model.layer_flows import fit_front
from layerflow.model.observation import Observation

_MATCH_WEIGHT = 0.7
_MATCH_PADDING = 0.5  # levels
_MATCH_SIGMA = 1.2
_MOST_FOR = 1.5
_MOST_AGAINST = 1.0
_FLOW_WEIGHT = 0.5
_FLOW_PADDING = 0.15  # pixels


@Kernel
def _judge(
    y: Index,
    x: Index,
    cue: Plane,
    mismatches: Planes,
    flow: Planes,
    front: Planes,
    back: Planes,
    affine: Values,
    moving: Values,
) -> None:
    match = log_ratio(mismatches[1, y, x] + _MATCH_PADDING, mismatches[0, y, x] + _MATCH_PADDING)
    from_front = length(flow[0, y, x] - front[0, y, x], flow[1, y, x] - front[1, y, x])
    from_back = length(flow[0, y, x] - back[0, y, x], flow[1, y, x] - back[1, y, x])
    nearer = log_ratio(from_back + _FLOW_PADDING, from_front + _FLOW_PADDING)
    odds = _MATCH_WEIGHT * clamp(match, -_MOST_AGAINST, _MOST_FOR) + _FLOW_WEIGHT * clamp(nearer, -1.5, 0.0)
    # With no figure yet, the front layer has no motion to speak of.
    cue[y, x] = moving[0] * ramp(affine[SUPPORT], 0.0, 2e-4) * odds


def rivalry_cue(ops: Program, seen: Observation) -> Array:
    shape = seen.predicted.shape
    cue = ops.empty(shape)
    clear(ops, cue)
    with ops.when(seen.camera.is_moving):
        front = fit_front(ops, seen.flow, seen.predicted)
        surfaces = front.surface, seen.back.surface
        pooled = compare_with_back(ops, seen, front.surface, _MATCH_SIGMA)
        ops.run(_judge, shape, cue, pooled, seen.flow, *surfaces, front.affine, seen.camera.moving)
    return cue
