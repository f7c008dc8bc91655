"""Accuracy on public and generated clips: python tools/evaluate.py DATA [PART ...]"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from footage import FIGURE, GROUND, clips, frames, is_scored, truths
from measures import ObjectScore, boundary_f, flicker, iou
from parts import parse_parts

import layerflow
from layerflow.networks import load_network
from layerflow.options import PRESETS
from layerflow.scenes import finger_scene

Options = dict[str, Any]


def scored(clip: Path, options: Options) -> Iterator[tuple[layerflow.Result, np.ndarray]]:
    pairs = zip(layerflow.segment(clip / "video.mp4", **options), truths(clip), strict=True)
    return ((result, truth) for result, truth in pairs if is_scored(truth))


def clip_scores(clip: Path, options: Options) -> np.ndarray:
    """J and the boundary F."""
    pairs = ((result.mask, truth == FIGURE) for result, truth in scored(clip, options))
    return np.mean([(iou(*pair), boundary_f(*pair)) for pair in pairs], axis=0)


def moving(data: Path, options: Options) -> None:
    rows = []
    for clip in clips(data, "moving-camera"):
        rows.append(clip_scores(clip, options))
        print(f"{clip.name:18} J {rows[-1][0]:.3f}  boundary F {rows[-1][1]:.3f}", flush=True)
    for name, part in ("odd (tuned on)", rows[::2]), ("even (held out)", rows[1::2]), ("mean", rows):
        print("{:18} J {:.3f}  boundary F {:.3f}".format(name, *np.mean(part, axis=0)))


def fixed(data: Path, options: Options) -> None:
    scores, totals = [], np.zeros(3, int)
    for clip in clips(data, "fixed-camera"):
        hits, errors, objects = 0, 0, ObjectScore()
        for result, truth in scored(clip, options):
            hits += int(np.sum(result.mask & (truth == FIGURE)))
            errors += int(np.sum(truth == np.where(result.mask, GROUND, FIGURE)))
            objects.add(result.objects, truth)
        scores.append(2 * hits / (2 * hits + errors))
        true, found, false = objects.counts()
        totals += true, found, false
        print(f"{clip.name:18} F {scores[-1]:.3f}  objects: {found} of {true}, and {false} false", flush=True)
    print(f"{'mean':18} F {np.mean(scores):.3f}  objects: {totals[1]} of {totals[0]}")


def demo(_: Path, options: Options) -> None:
    scene = list(finger_scene(150))
    pairs = list(zip(scene, layerflow.segment((frame.rgb for frame in scene), **options), strict=True))[1:]
    gaps = np.mean([~result.mask[true.gaps] for true, result in pairs])
    errors = [
        np.linalg.norm(result.back_flow[true.mask] - true.back_flow, axis=1).mean() for true, result in pairs
    ]
    print(
        f"demo: {gaps:.1%} of the gaps are ground; the flow under the hand is off by {np.mean(errors):.2f} px"
    )


def portraits(clip: Path, room: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The clip's person, enlarged until the upper two thirds of them fill the room's height."""
    pairs = zip(frames(clip / "video.mp4"), truths(clip), strict=True)
    people = [(frame, truth == FIGURE) for frame, truth in pairs if (truth == FIGURE).any()]
    boxes = np.array([cv2.boundingRect(mask.astype(np.uint8)) for _, mask in people], float)
    height, width = room.shape[:2]
    for (frame, mask), (left, top, across, down) in zip(people, cv2.blur(boxes, (1, 15)), strict=True):
        scale = 1.4 * height / down
        matrix = np.array(
            [[scale, 0, width / 2 - scale * (left + across / 2)], [0, scale, 0.08 * height - scale * top]]
        )
        figure, cover = (
            cv2.warpAffine(layer, matrix, (width, height)) for layer in (frame, mask.astype(np.float32))
        )
        yield cv2.blendLinear(figure, room, cover, 1 - cover), cover > 0.5


def person(data: Path, options: Options) -> None:
    network = load_network("person")

    def both_masks(pictures: list[np.ndarray], fps: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        bare = [cv2.resize(network.figure(picture), picture.shape[1::-1]) > 0.5 for picture in pictures]
        return bare, [
            result.mask for result in layerflow.segment(pictures, fps=fps, model="person", **options)
        ]

    room = cv2.resize(next(frames(data / "fixed-camera/office/video.mp4")), (960, 540))
    for name in "lucia", "hike", "dance-jump":
        pictures, truth = zip(*portraits(data / "moving-camera" / name, room), strict=True)
        bare, ours = (np.mean([*map(iou, masks, truth)]) for masks in both_masks(list(pictures), 25))
        print(f"{name:18} IoU {ours:.3f}  bare network {bare:.3f}", flush=True)
    for clip in clips(data, "webcam"):
        footage = list(frames(clip))
        unsteady, steady = (flicker(footage, masks) for masks in both_masks(footage, 30))
        print(
            f"{clip.stem:18} flicker {steady:.3%}  bare network {unsteady:.3%}  ratio {steady / unsteady:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    parser.add_argument("--features")
    arguments, parts = parse_parts(parser, (moving, fixed, demo, person))
    for part in parts:
        part(arguments.data, {"preset": arguments.preset, "features": arguments.features})


if __name__ == "__main__":
    main()
