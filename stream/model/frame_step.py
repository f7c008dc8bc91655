"""One frame of the model, from pixels to Q and the layers' flows. It is recorded once and replayed."""

from dataclasses import dataclass

from layerflow.kernels.colour import shrink_to_yuv
from layerflow.kernels.flow import build_pyramid, pyramid_flow, remember_pyramid
from layerflow.kernels.language import Array
from layerflow.kernels.matching import Pair
from layerflow.kernels.planes import add_up, clear, copy, enlarge, fill, halve, warp
from layerflow.kernels.program import Program
from layerflow.model.camera import watch_camera
from layerflow.model.continuity import Continuity
from layerflow.model.cues.colour import colour_cue
from layerflow.model.cues.motion import motion_cue
from layerflow.model.cues.plate import PlateCue
from layerflow.model.cues.subject import subject_cue
from layerflow.model.layers import fit_back, flow_step, guess_support
from layerflow.model.links import from_previous, link
from layerflow.model.meanfield import Evidence, MeanField
from layerflow.model.observation import Observation, measure_contrast
from layerflow.model.presets import Preset
from layerflow.model.window import Slot

_ODDS_AT_A_CUT = -0.2  # nothing has moved yet, but the following frames may say otherwise


@dataclass(frozen=True)
class FrameStep:
    """Arrays that hold the latest frame's outcome after each replay."""

    slot: Slot
    flows: Array  # the front layer's and the back layer's, at half the working size
    cues: dict[str, Array]
    seen: Observation


def _observe(
    ops: Program,
    picture: Array,
    small: Array,
    pyramid: list[Pair],
    continuity: Continuity,
    last_q: Array,
    last_flows: Array,
) -> Observation:
    flow = pyramid_flow(ops, pyramid, guesses=[last_flows[0], last_flows[1]])
    continuity.look_for_cut(pyramid[0].current, flow)
    with ops.when(continuity.is_cut):
        clear(ops, flow)
        clear(ops, last_q)
    predicted = warp(ops, halve(ops, last_q), flow)
    back = fit_back(ops, flow, predicted)
    camera = watch_camera(ops, back.affine, predicted.shape, continuity.clock)
    contrast, texture = measure_contrast(ops, picture)
    return Observation(
        picture,
        contrast,
        small,
        texture,
        pyramid[0],
        flow,
        predicted,
        back,
        camera,
        continuity.is_cut,
        continuity.clock,
    )


def record_frame_step(ops: Program, frame: Array, step_s: Array, preset: Preset) -> FrameStep:
    """`step_s` holds the seconds since the previous frame."""
    shape = preset.working_shape(*frame.shape[:2])
    picture = shrink_to_yuv(ops, frame, shape)
    small = halve(ops, picture)
    q, last_luma = ops.zeros(shape), ops.zeros(shape)
    last_flows, flows = (ops.zeros((2, 2, *small.shape[1:])) for _ in range(2))
    continuity = Continuity(ops, small, step_s)
    with ops.when(continuity.is_new):
        pyramid = build_pyramid(ops, small[0])
        seen = _observe(ops, picture, small, pyramid, continuity, q, last_flows)

        motion = motion_cue(ops, seen)
        subject = subject_cue(ops, seen, motion)
        plate = PlateCue(ops, seen)
        colour = colour_cue(ops, seen, motion.log_odds, subject)
        cues = {"motion": motion.log_odds, "subject": subject, "colour": colour, "plate": plate.log_odds}
        total = add_up(ops, list(cues.values()))

        field, belief = MeanField(ops, picture), guess_support(ops, halve(ops, total), seen.predicted)
        for number in range(preset.rounds):
            support = halve(ops, belief) if number else belief
            flow_step(ops, flows, seen.pair, seen.flow, support, None if number else seen.back)
            links = link(ops, picture[0], last_luma, enlarge(ops, flows, shape, 2.0))
            evidence = Evidence(total, from_previous(ops, links, q))
            belief = field.infer(evidence, preset.sweeps)
        copy(ops, q, belief)
        plate.learn(q)

        with ops.when(continuity.is_cut):
            for stale in q, flows, evidence.links, *cues.values():
                clear(ops, stale)
            fill(ops, total, _ODDS_AT_A_CUT)
            links.sever(ops)
        copy(ops, last_flows, flows)
        copy(ops, last_luma, picture[0])
        remember_pyramid(ops, pyramid)
    with ops.when(continuity.is_repeat):
        for still in flows, links.flows, links.costs:
            clear(ops, still)
    return FrameStep(Slot(picture, evidence, links, q), flows, cues, seen)
