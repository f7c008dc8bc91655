"""Look-ahead: a sliding window of frames, through which messages pass back from the newest."""

from dataclasses import dataclass
from itertools import pairwise

from layerflow.kernels.language import Array
from layerflow.kernels.planes import copy
from layerflow.kernels.program import Program
from layerflow.model.links import Links, with_following
from layerflow.model.meanfield import Evidence, MeanField


@dataclass(frozen=True)
class Slot:
    """What the window keeps of a frame."""

    picture: Array
    evidence: Evidence
    links: Links
    q: Array

    def arrays(self) -> list[Array]:
        return [self.picture, self.q, *vars(self.evidence).values(), *vars(self.links).values()]

    def blank_like(self, ops: Program) -> "Slot":
        picture, q, cues, messages, *links = (ops.zeros(a.shape, a.dtype) for a in self.arrays())
        return Slot(picture, Evidence(cues, messages), Links(*links), q)


def look_back(ops: Program, newest: Slot, length: int, sweeps: int) -> list[Array]:
    """Q of the newest frame and of the `length` before it, each told of all the frames that follow it."""
    slots = [newest, *(newest.blank_like(ops) for _ in range(length))]
    beliefs = [newest.q]
    for following, slot in pairwise(slots):
        messages = with_following(ops, slot.evidence.links, following.links, beliefs[-1])
        beliefs.append(MeanField(ops, slot.picture).infer(Evidence(slot.evidence.cues, messages), sweeps))
    for newer, older in reversed(list(pairwise(slots))):
        for target, source in zip(older.arrays(), newer.arrays(), strict=True):
            copy(ops, target, source)
    return beliefs
