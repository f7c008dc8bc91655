"""Settings, with the names in them resolved and the networks loaded."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from layerflow.errors import InputError, ModelError
from layerflow.kernels.labels import MOST_LABELS
from layerflow.model.classes import Classes, pick_classes
from layerflow.model.presets import NO_FEATURES, Preset, find_preset
from layerflow.model.settings import Settings

if TYPE_CHECKING:
    from layerflow.networks import Network


@dataclass(frozen=True)
class Setup:
    settings: Settings
    preset: Preset
    network: "Network | None"
    classes: Classes | None  # unless the network tells only figure from ground
    feature_weights: dict[str, np.ndarray] | None
    delay: int  # the frames by which results come late


def uses_supervoxels(settings: Settings) -> bool:
    return settings.solver != Settings.solver


def load_setup(settings: Settings, may_look_ahead: bool) -> Setup:
    preset = find_preset(settings.preset)
    network, classes = _load_model(settings)
    if classes and settings.layers != 2:
        raise InputError("labels are either layers or a model's classes: leave out --layers or --model")
    if classes or settings.layers != 2 or not may_look_ahead:
        preset = replace(preset, look_ahead=0)
    delay = preset.look_ahead
    if uses_supervoxels(settings) and may_look_ahead:
        from layerflow.model.supervoxels.window import WINDOW_FRAMES

        delay = WINDOW_FRAMES - 1
    return Setup(settings, preset, network, classes, _load_features(settings, preset), delay)


def _load_model(settings: Settings) -> tuple["Network | None", Classes | None]:
    if settings.model is None:
        return None, None
    from layerflow.networks import load_network

    network = load_network(settings.model, settings.model_input, settings.class_names)
    if len(network.class_names) > MOST_LABELS:
        raise ModelError(f"the model has {len(network.class_names)} classes, and the limit is {MOST_LABELS}")
    classes = pick_classes(network.class_names, () if settings.classes is None else settings.classes)
    return network, classes if classes.is_figure != (False, True) or uses_supervoxels(settings) else None


def _load_features(settings: Settings, preset: Preset) -> dict[str, np.ndarray] | None:
    # Where a model decides what is figure, objectness would have no say.
    features = settings.features or (preset.features if settings.model is None else NO_FEATURES)
    if features == NO_FEATURES:
        return None
    from layerflow.networks.feature_weights import load_weights

    return load_weights(features)
