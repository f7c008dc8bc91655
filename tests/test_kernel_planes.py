"""Plane operations against plain numpy and OpenCV, on seeded random input."""

import cv2
import numpy as np
from numpy.testing import assert_allclose

from layerflow.kernels import planes, sampling, sizes, smoothing
from layerflow.kernels.barrier import barrier_distance
from layerflow.kernels.colour import shrink_to_yuv
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means


def random_planes(count=5, least=2):
    random = np.random.default_rng(0)
    return [random.random(random.integers(least, 45, 2), np.float32) for _ in range(count)]


def apply(device, operation, plane, *arguments):
    return device.download(operation(device, device.upload(plane), *arguments))


def test_blur_is_gaussian_inside_and_symmetric_everywhere(device):
    for plane in random_planes(least=10):
        blurred = apply(device, smoothing.blur, plane, 1.5)
        assert_allclose(blurred[4:-4, 4:-4], cv2.GaussianBlur(plane, (9, 9), 1.5)[4:-4, 4:-4], atol=1e-5)
        other = np.ascontiguousarray(plane[::-1, ::-1] ** 3)
        assert_allclose(
            (blurred * other).sum(), (apply(device, smoothing.blur, other, 1.5) * plane).sum(), rtol=1e-4
        )


def test_enlarge_is_bilinear(device):
    for plane in random_planes():
        height, width = plane.shape
        for shape in (2 * height, 2 * width), (2 * height + 2, 3 * width):
            assert_allclose(
                apply(device, sizes.enlarge, plane, shape), cv2.resize(plane, shape[::-1]), atol=1e-4
            )


def test_enlarge_puts_what_was_halved_back_in_its_place(device):
    slope = np.add.outer(np.arange(11), 2 * np.arange(15)).astype(np.float32)
    back = apply(device, sizes.enlarge, apply(device, sizes.halve, slope), slope.shape)
    assert_allclose(back[1:-2, 1:-2], slope[1:-2, 1:-2], atol=1e-4)


def test_halve_and_means_average(device):
    for plane in random_planes():
        height, width = plane.shape[0] // 2, plane.shape[1] // 2
        blocks = plane[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
        assert_allclose(apply(device, sizes.halve, plane), blocks.mean((1, 3)), atol=1e-6)
        assert_allclose(apply(device, means, plane), [plane.mean()], atol=1e-5)


def test_warp_is_bilinear_and_reads_the_edge_outside(device):
    for plane in random_planes():
        flow = np.random.default_rng(1).integers(-200, 200, (2, *plane.shape)).astype(np.float32) / 32
        rows, columns = np.indices(plane.shape, np.float32)
        expected = cv2.remap(
            plane, columns + flow[0], rows + flow[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        assert_allclose(apply(device, sampling.warp, plane, device.upload(flow)), expected, atol=1e-5)


def test_median_removes_specks_and_keeps_thin_lines(device):
    line = np.zeros((9, 20), np.float32)
    line[:, 12] = 1
    speckled = line.copy()
    speckled[4, 3] = 1
    assert_allclose(apply(device, smoothing.median, speckled), line, atol=1e-6)


def test_shrinking_keeps_colours_and_positions(device):
    for height, width in (480, 854), (241, 323), (48, 64), (20, 30):
        frame = cv2.resize(np.random.default_rng(2).integers(0, 256, (3, 4, 3), np.uint8), (width, height))
        expected = cv2.cvtColor(cv2.resize(frame, (64, 48)), cv2.COLOR_RGB2YCrCb).astype(float) - (
            0,
            128,
            128,
        )
        yuv = apply(device, shrink_to_yuv, frame, (48, 64))
        assert np.abs(yuv - expected.transpose(2, 0, 1)[[0, 2, 1]]).mean() < 1


def test_barrier_distance_is_the_height_of_a_closed_outline(device):
    picture, inside = np.zeros((1, 20, 30), np.float32), np.zeros((20, 30), np.float32)
    inside[1:-1, 1:-1] = 1
    picture[0, 5:15, 5:15] = 50
    picture[0, 7:13, 7:13] = 0  # enclosed, though it has the border's value
    picture[0, :12, 20:25] = 90  # reaches the border
    expected = np.zeros_like(picture)
    expected[0, 5:15, 5:15] = 50
    assert_allclose(apply(device, barrier_distance, picture, device.upload(inside)), expected)


def test_gates_skip_launches_and_nest(device):
    program = Program(device)
    outer, inner, marks = program.zeros((1,), np.int32), program.zeros((1,), np.int32), program.zeros((2, 1))
    planes.clear(program, marks)
    with program.when(outer):
        planes.fill(program, marks[0], 1.0)
        with program.when(inner):
            planes.fill(program, marks[1], 1.0)
    replay = program.finish()
    for first, second in (1, 1), (0, 1), (1, 0), (0, 0):
        device.write(outer, np.array([first], np.int32))
        device.write(inner, np.array([second], np.int32))
        replay()
        assert device.download(marks).ravel().tolist() == [first, first and second]
