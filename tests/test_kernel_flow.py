"""Flow and motion fits against known motion."""

import cv2
import numpy as np
from clips import room
from numpy.testing import assert_allclose

from layerflow.kernels.affine import fit_affine
from layerflow.kernels.flow import build_pyramid, pyramid_flow
from layerflow.kernels.matching import Pair, Proposal, fuse, refine

LUMA = room(size=(96, 128))[..., 1].astype(np.float32)


def moved(u, v):
    """A picture whose flow to LUMA is (u, v)."""
    matrix = np.float32([[1, 0, -u], [0, 1, -v]])
    return cv2.warpAffine(LUMA, matrix, LUMA.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def constant(device, u, v):
    return device.upload(np.stack([np.full_like(LUMA, u), np.full_like(LUMA, v)]))


def flow_between(device, current, previous):
    now, then = (build_pyramid(device, device.upload(picture)) for picture in (current, previous))
    pyramid = [Pair(a.current, b.current) for a, b in zip(now, then, strict=True)]
    return device.download(pyramid_flow(device, pyramid, []))


def test_no_motion_gives_exactly_zero(device):
    assert not flow_between(device, LUMA, LUMA).any()


def test_it_finds_known_shifts_whatever_the_brightness(device):
    for u, v in np.random.default_rng(0).uniform(-7, 7, (4, 2)):
        flow = flow_between(device, moved(u, v) + 20, LUMA)[:, 12:-12, 12:-12]
        assert np.hypot(flow[0] - u, flow[1] - v).mean() < 0.1


def test_fusion_picks_the_right_flow_region_by_region(device):
    current = np.hstack([moved(3, 0)[:, :64], moved(0, -2)[:, 64:]])
    pair, support = Pair(device.upload(current), device.upload(LUMA)), device.upload(np.ones_like(LUMA))
    flow = device.download(
        fuse(device, pair, support, [Proposal(constant(device, 3, 0)), Proposal(constant(device, 0, -2))])
    )
    assert (flow[0, 4:, :60] == 3).all()
    assert (flow[1, 4:, 68:] == -2).all()


def test_refinement_listens_only_to_supported_pixels(device):
    support = np.zeros_like(LUMA)
    support[:, :64] = 1
    pair, start = Pair(device.upload(moved(0.5, 0)), device.upload(LUMA)), constant(device, 0, 0)
    flow = device.download(refine(device, pair, device.upload(support), start, start, 0.1, 0.001, 20))
    assert abs(flow[0, :, 4:60].mean() - 0.5) < 0.1
    assert not flow[:, :, 90:].any()


def test_the_affine_fit_ignores_another_motion(device):
    y, x = (np.indices((24, 40)) * 2 + 1) / np.reshape([24, 40], (2, 1, 1)) - 1
    for motion in np.random.default_rng(0).uniform(-1, 1, (4, 6)):
        flow = np.tensordot(motion.reshape(2, 3), [np.ones_like(x), x, y], 1).astype(np.float32)
        flow[:, 6:18, 10:24] += 6
        fitted = fit_affine(device, device.upload(flow), device.upload(np.ones((24, 40), np.float32)))
        assert_allclose(device.download(fitted)[:6], motion, atol=0.03)
