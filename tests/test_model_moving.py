"""Whole clips from a moving camera."""

from itertools import islice

import numpy as np
from clips import iou, noisy, room, with_square

import layerflow
from layerflow.scenes import finger_scene


def panning(count, speed=3):
    ground = room()
    return [with_square(np.roll(ground, -2 * index, 1), 20 + speed * index) for index in range(count)]


def test_masks_and_both_layers_flows(device):
    frames, masks = zip(*panning(6), strict=True)
    for preset in "fast", "balanced":
        result = list(layerflow.segment(frames, preset, device.name))[-1]
        assert iou(result.mask, masks[-1]) > 0.9
        assert np.abs(result.front_flow[masks[-1]] - (-3, 0)).mean() < 0.5
        assert np.abs(result.back_flow[masks[-1]] - (2, 0)).mean() < 0.2
        assert np.array_equal(
            result.flow, np.where(result.mask[..., None], result.front_flow, result.back_flow)
        )
        assert np.array_equal(result.mask, result.probability > 0.5)


def test_the_demo_keeps_the_gaps_between_fingers_and_the_flow_under_the_hand():
    scene = list(finger_scene(75))
    pairs = list(zip(scene, layerflow.segment(frame.rgb for frame in scene), strict=True))[1:]
    assert np.mean([~result.mask[true.gaps] for true, result in pairs]) >= 0.9
    for true, result in pairs:
        assert iou(result.mask, true.mask) > 0.95
        assert np.linalg.norm(result.back_flow[true.mask] - true.back_flow, axis=1).mean() < 0.5


def test_looking_ahead_finds_the_figure_in_the_first_frame(device):
    frames, masks = zip(*panning(7), strict=True)
    results = list(layerflow.segment(frames, "best", device.name, features="none"))
    assert [result.index for result in results] == list(range(7))
    assert min(iou(result.mask, mask) for result, mask in zip(results, masks, strict=True)) > 0.8


def test_a_cut_leaves_no_stale_mask(device):
    frames = [frame for frame, _ in panning(6)] + [
        np.roll(room(5, colour=(90, 140, 90)), i, 1) for i in range(4)
    ]
    for preset in "balanced", "best":
        results = list(layerflow.segment(frames, preset, device.name, features="none"))
        assert results[5].mask.any()
        assert not any(result.mask.any() for result in results[6:])
        assert [result.index for result in results if result.scene_changed] == [6]
        assert not results[6].flow.any()


def test_a_repeated_frame_keeps_its_mask_and_has_no_flow(device):
    clip = panning(6)
    results = list(layerflow.segment([frame for frame, _ in clip for _ in range(2)], device=device.name))
    for first, repeat, (_, mask) in islice(zip(results[::2], results[1::2], clip, strict=True), 2, None):
        assert iou(first.mask, mask) > 0.85
        assert np.array_equal(first.mask, repeat.mask)
        assert not repeat.flow.any()


def test_a_pan_over_an_empty_scene_marks_nothing():
    ground, _ = with_square(room(size=(240, 320)), 150, top=90, side=60)
    frames = noisy(np.roll(ground, (index // 3, -2 * index), (0, 1)) for index in range(40))
    assert max(result.mask.mean() for result in layerflow.segment(frames)) < 0.001


def test_a_figure_that_pauses_stays_while_the_camera_moves_on():
    ground = room()
    clip = [with_square(np.roll(ground, -i, 1), 30 + 3 * min(i, 15) - max(i - 15, 0)) for i in range(45)]
    *_, last = layerflow.segment(noisy(frame for frame, _ in clip))
    assert iou(last.mask, clip[-1][1]) > 0.8


def test_motion_alone_finds_figures_that_look_like_the_ground():
    ground, rows, columns = room(size=(240, 320)), *np.ogrid[:240, :320]
    skin = room(seed=3, size=(240, 320))
    for pan in 0, 2:
        clip = []
        for index in range(30):
            frame, mask = np.roll(ground, -pan * index, 1), np.zeros((240, 320), bool)
            for left, top, speed in (20, 20, 3), (250, 160, -4):
                square = (abs(rows - top - 30) < 30) & (abs(columns - left - speed * index - 30) < 30)
                frame, mask = (
                    np.where(square[..., None], np.roll(skin, speed * index, 1), frame),
                    mask | square,
                )
            clip.append((frame, mask))
        results = layerflow.segment(noisy(frame for frame, _ in clip))
        assert (
            np.mean([iou(result.mask, mask) for result, (_, mask) in zip(results, clip, strict=True)][3:])
            > 0.65
        )
