"""The colour cue: which layer a colour and texture have lately belonged to.

It learns mostly from the other cues, and only a little from Q, or mistakes would feed themselves.
"""

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.maths import mix, ramp
from layerflow.kernels.program import Program
from layerflow.kernels.sizes import enlarge
from layerflow.model.histograms import Histograms
from layerflow.model.observation import Observation

_DOUBT = 0.27  # weaker evidence teaches nothing
_SUBJECT_SHARE = 0.64
_Q_SHARE = 0.46
_VETO = 2.0
_VETO_FROM = 2.0
_BESIDE_MEMORY = 0.3


@Kernel
def _lessons(y: Index, x: Index, out: Planes, motion: Plane, subject: Plane, predicted: Plane) -> None:
    odds = motion[y, x] + _SUBJECT_SHARE * subject[y, x]
    out[0, y, x] = mix(ramp(odds, _DOUBT, _DOUBT + 1.0), predicted[y, x], _Q_SHARE)
    out[1, y, x] = mix(ramp(-odds, _DOUBT, _DOUBT + 1.0), 1.0 - predicted[y, x], _Q_SHARE)


@Kernel
def _judge(y: Index, x: Index, cue: Plane, trust: Plane) -> None:
    # A colour that only the ground has overrules the coarser cues, which can't see a thin gap.
    odds = cue[y, x] - _VETO * max(-cue[y, x] - _VETO_FROM, 0.0)
    cue[y, x] = mix(odds, _BESIDE_MEMORY * cue[y, x], trust[y, x])


def colour_cue(ops: Program, seen: Observation, motion: Array, subject: Array, memory_trust: Array) -> Array:
    histograms, lessons = Histograms(ops, seen), ops.empty((2, *motion.shape))
    ops.run(_lessons, motion.shape, lessons, motion, subject, seen.predicted)
    histograms.learn(lessons)
    cue = histograms.log_odds()
    ops.run(_judge, cue.shape, cue, enlarge(ops, memory_trust, cue.shape))
    return cue
