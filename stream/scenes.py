"""A generated scene with known truth: a hand with narrow gaps between its fingers, over a moving ground."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

GAP_PX = 4
_GROUND_STEP = (3, 1)  # pixels a frame, x first


@dataclass(frozen=True)
class SceneFrame:
    rgb: np.ndarray
    mask: np.ndarray
    gaps: np.ndarray  # the ground between the fingers
    back_flow: tuple[int, int]  # to the previous frame


def texture(
    random: np.random.Generator, height: int, width: int, colour: tuple[int, int, int], contrast: float = 14.0
) -> np.ndarray:
    """RGB noise of several scales around a colour. It wraps around, so it can be rolled for ever."""
    radius = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    spectrum = np.exp(-((radius / 0.12) ** 2)) / (radius + 0.015)
    noise = np.fft.irfft2(np.fft.rfft2(random.normal(size=(4, height, width))) * spectrum, (height, width))
    shade, *tints = noise / noise.std()
    return np.clip(colour + contrast * (shade[..., None] + 0.3 * np.dstack(tints)), 0, 255).astype(np.uint8)


def _hand(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    hand, gaps = np.zeros((2, height, width), np.uint8)
    radius = max(2, min(height, width) // 26)
    pitch, knuckles = 2 * radius + 1 + GAP_PX, height // 2 + radius
    lefts = [width // 2 - 2 * pitch + finger * pitch for finger in range(4)]
    tips = [knuckles - round(length * radius) for length in (7.5, 8.5, 7.8, 6.0)]
    for left, tip in zip(lefts, tips, strict=True):
        hand[tip : knuckles + 4 * radius, left : left + 2 * radius + 1] = 1
        cv2.circle(hand, (left + radius, tip), radius, 1, cv2.FILLED)
    for left, *neighbours in zip(lefts[1:], tips, tips[1:], strict=False):
        gaps[max(neighbours) : knuckles, left - GAP_PX : left] = 1
    half_palm = (4 * pitch - GAP_PX) // 2
    hand[knuckles : knuckles + 4 * radius, lefts[0] : lefts[0] + 2 * half_palm] = 1
    wrist = (lefts[0] + half_palm, knuckles + 4 * radius)
    cv2.ellipse(hand, wrist, (half_palm, 3 * radius), 0, 0, 360, 1, cv2.FILLED)
    cv2.line(hand, (lefts[0] + radius, wrist[1]), (lefts[0] - 4 * radius, knuckles - radius), 1, 2 * radius)
    return hand > 0, gaps > 0


def finger_scene(
    frames: int = 60, height: int = 360, width: int = 640, seed: int = 0
) -> Iterator[SceneFrame]:
    random = np.random.default_rng(seed)
    ground = texture(random, height, width, (70, 115, 125), contrast=24.0)
    skin = texture(random, height, width, (220, 165, 130))
    hand, gaps = _hand(height, width)
    for index in range(frames):
        turn = 2 * np.pi * index / 75
        shift = round(0.08 * height * np.cos(turn)), round(0.14 * width * np.sin(turn))
        mask, figure, between = (np.roll(layer, shift, (0, 1)) for layer in (hand, skin, gaps))
        behind = np.roll(ground, (-index * _GROUND_STEP[1], -index * _GROUND_STEP[0]), (0, 1))
        yield SceneFrame(np.where(mask[..., None], figure, behind), mask, between, _GROUND_STEP)
