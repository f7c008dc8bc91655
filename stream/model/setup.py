"""Settings, with the names in them resolved and the networks loaded."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from layerflow.model.presets import NO_FEATURES, Preset, find_preset
from layerflow.model.settings import Settings

if TYPE_CHECKING:
    from layerflow.networks import Network


@dataclass(frozen=True)
class Setup:
    settings: Settings
    preset: Preset
    network: "Network | None" = None
    feature_weights: dict[str, np.ndarray] | None = None


def load_setup(settings: Settings, may_look_ahead: bool) -> Setup:
    preset = find_preset(settings.preset)
    setup = Setup(settings, preset if may_look_ahead else replace(preset, look_ahead=0))
    # Where a model decides what is figure, objectness would have no say.
    features = settings.features or (preset.features if settings.model is None else NO_FEATURES)
    if settings.model is not None:
        from layerflow.networks import load_network

        setup = replace(setup, network=load_network(settings.model))
    if features != NO_FEATURES:
        from layerflow.networks.feature_weights import load_weights

        setup = replace(setup, feature_weights=load_weights(features))
    return setup
