"""`dense_crf` against pydensecrf, and semantic video against its bare network.

python tools/evaluate_labels.py DATA [crf] [street]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np
from footage import FIGURE, STREET_CLASSES, STREET_FPS, clips, frames, read_street, truths
from measures import flicker, iou, mean_iou
from parts import parse_parts

import layerflow
from layerflow.networks import load_network
from layerflow.options import SOLVERS

DEFAULTS = 3, 3, 16, 13, 5
OTHER_PARAMETERS = (3, 3, 80, 13, 10), (1, 3, 67, 3, 4), (3, 3, 5, 3, 5)


def pydensecrf(image: np.ndarray, probabilities: np.ndarray, sweeps: int, *parameters: float) -> np.ndarray:
    from pydensecrf.densecrf import DenseCRF2D
    from pydensecrf.utils import unary_from_softmax

    height, width, labels = probabilities.shape
    field = DenseCRF2D(width, height, labels)
    field.setUnaryEnergy(np.ascontiguousarray(unary_from_softmax(probabilities.transpose(2, 0, 1))))
    field.addPairwiseGaussian(sxy=parameters[0], compat=parameters[1])
    field.addPairwiseBilateral(sxy=parameters[2], srgb=parameters[3], rgbim=image, compat=parameters[4])
    return np.array(field.inference(sweeps)).reshape(labels, height, width).transpose(1, 2, 0)


def rough_cases(data: Path, labels: int, step: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A frame, probabilities as from a coarse and noisy network, and the truth. Label 1 is figure."""
    random = np.random.default_rng(0)
    for clip in clips(data, "moving-camera")[::step]:
        image, truth = (next(islice(part, 10, None)) for part in (frames(clip / "video.mp4"), truths(clip)))
        figure = cv2.resize((truth == FIGURE).astype(np.float32), (54, 30), interpolation=cv2.INTER_AREA)
        logits = random.normal(0, 0.7, (30, 54, labels)).astype(np.float32)
        logits[..., :2] += 3 * np.dstack([1 - figure, figure])
        odds = np.exp(cv2.resize(logits, image.shape[1::-1]))
        yield np.ascontiguousarray(image), odds / odds.sum(axis=2, keepdims=True), truth == FIGURE


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    return job(), perf_counter() - start


def compare_crf(data: Path, labels: int, parameters: tuple[float, ...], step: int) -> None:
    rows: list[list[float]] = []
    for image, rough, truth in rough_cases(data, labels, step):
        arguments: tuple[Any, ...] = (image, rough, 5, *parameters)
        if not rows:
            layerflow.dense_crf(*arguments)  # loads the kernels
        (ours, our_s), (theirs, their_s) = (
            timed(partial(way, *arguments)) for way in (layerflow.dense_crf, pydensecrf)
        )
        found = [q.argmax(axis=2) for q in (rough, ours, theirs)]
        rows.append([*(iou(one == 1, truth) for one in found), np.mean(found[1] == found[2]), our_s, their_s])
    before, ours, theirs, alike, our_s, their_s = np.mean(rows, axis=0)
    print(
        f"{labels} labels, {parameters}: IoU {ours:.3f}, pydensecrf {theirs:.3f}, before {before:.3f}, "
        f"worst gap {min(row[1] - row[2] for row in rows):+.3f}; {alike:.2%} alike; "
        f"{1e3 * our_s:.1f} ms against {1e3 * their_s:.0f} ms, {their_s / our_s:.1f}x"
    )


def crf(data: Path) -> None:
    compare_crf(data, 2, DEFAULTS, step=1)
    compare_crf(data, 21, DEFAULTS, step=5)
    for parameters in OTHER_PARAMETERS:
        compare_crf(data, 2, parameters, step=5)


def street(data: Path) -> None:
    (pictures, true), model = read_street(data), data / "street" / "model.onnx"
    network, size = load_network(model), pictures[0].shape[1::-1]

    def bare() -> list[np.ndarray]:
        return [cv2.resize(network.classes(rgb).transpose(1, 2, 0), size).argmax(axis=2) for rgb in pictures]

    def ours(solver: str) -> list[np.ndarray]:
        return [
            result.labels
            for result in layerflow.segment(pictures, fps=STREET_FPS, model=model, solver=solver)
        ]

    for name in "the bare network", *SOLVERS:
        job = partial(ours, name) if name in SOLVERS else bare
        job()  # loads the kernels
        labels, seconds = timed(job)
        whole, first, second = (
            mean_iou(labels[part], true[part], STREET_CLASSES) for part in np.s_[:, :50, 50:]
        )
        print(
            f"{name}: mIoU {whole:.3f} (halves {first:.3f}, {second:.3f}), "
            f"flicker {flicker(pictures, labels):.2%}, {len(pictures) / seconds:.0f} frames a second"
        )


def main() -> None:
    arguments, parts = parse_parts(argparse.ArgumentParser(description=__doc__), (crf, street))
    for part in parts:
        part(arguments.data)


if __name__ == "__main__":
    main()
