"""The high-dimensional filter against the sum over all pairs."""

import cv2
import numpy as np
from numpy.testing import assert_allclose

from layerflow.kernels.bilateral import BilateralFilter
from layerflow.kernels.colour import shrink_to_yuv

SIGMAS = 7.0, 18.0, 9.0


def patchwork(device, seed, shape):
    random = np.random.default_rng(seed)
    patches = cv2.resize(
        random.integers(60, 200, (3, 4, 3), np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    frame = np.clip(patches + random.normal(0, 8, patches.shape), 0, 255).astype(np.uint8)
    return shrink_to_yuv(device, device.upload(frame), shape)


def message(device, bilateral, q):
    return device.download(bilateral.message(device.upload(q.astype(np.float32)))).copy()


def filter_matrix(device, bilateral, shape):
    """The weight of each pair, read off one pixel at a time."""
    empty = message(device, bilateral, np.zeros(shape))
    units = np.eye(empty.size).reshape(-1, *shape)
    return np.array([(message(device, bilateral, unit) - empty).ravel() / 2 for unit in units])


def brute_force(picture, q, space, luma, chroma):
    features = np.vstack(
        [np.indices(q.shape) / space, picture / np.reshape([luma, chroma, chroma], (3, 1, 1))]
    )
    weights = np.exp(-0.5 * sum(np.subtract.outer(axis.ravel(), axis.ravel()) ** 2 for axis in features))
    weights /= np.sqrt(np.outer(weights.sum(0), weights.sum(0)))
    np.fill_diagonal(weights, 0)
    return weights @ (2.0 * q.ravel() - 1)


def test_it_matches_the_brute_force_sum(device):
    for seed in range(3):
        picture = patchwork(device, seed, (32, 40))
        q = cv2.resize(np.random.default_rng(seed).random((5, 6)), (40, 32)) > 0.5
        found = message(device, BilateralFilter(device, picture, *SIGMAS), q).ravel()
        right, *wrong = (
            brute_force(device.download(picture), q, *np.multiply(SIGMAS, factors))
            for factors in (1, (0.6, 1, 1), (1.6, 1, 1), (1, 0.5, 0.5), (1, 2, 2))
        )
        # Colours go to their nearest bin, which costs a few hundredths of a message from -1 to 1.
        error = np.abs(found - right).mean()
        assert error < 0.07
        assert np.corrcoef(found, right)[0, 1] > 0.98
        assert error < min(np.abs(found - other).mean() for other in wrong)


def test_it_is_symmetric_and_leaves_out_a_pixels_own_value(device):
    bilateral = BilateralFilter(device, patchwork(device, 0, (8, 12)), *SIGMAS)
    weights = filter_matrix(device, bilateral, (8, 12))
    assert weights.max() > 0.05
    assert_allclose(weights, weights.T, atol=2e-4)
    assert_allclose(np.diag(weights), 0, atol=2e-4)


def test_it_has_room_for_every_colour(device):
    frame = np.random.default_rng(0).integers(0, 256, (192, 256, 3), np.uint8)
    frame[:64] = np.where(
        np.random.default_rng(1).random((64, 256, 3)) < 0.5, frame[:64] // 128 * 255, frame[:64]
    )
    picture = shrink_to_yuv(device, device.upload(frame), frame.shape[:2])
    total = message(device, BilateralFilter(device, picture, 60.0, 18.0, 9.0), np.ones(frame.shape[:2]))
    assert 0 <= total.min() <= total.max() < 1.5
    assert 0.85 < total.mean() < 1
