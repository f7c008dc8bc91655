import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from media_files import moving_square

from layerflow.errors import InputError, ModelError
from layerflow.model.hints import Hint
from layerflow.model.zones import Zone
from layerflow.pipeline import processor as module
from layerflow.pipeline.processor import Processor
from layerflow.pipeline.recipe import Recipe

PICTURES, MASKS = moving_square(10)
WHITE = Recipe("replace", (255, 255, 255), model="none")


def play(processor, indices):
    return [processor.process(PICTURES[index], index / 25) for index in indices][-1]


def test_each_picture_is_made_with_its_own_mask():
    picture, result = play(Processor(Recipe("mask", preset="best", features="none")), range(7))
    assert result.index == 6 and ((picture > 0) != MASKS).sum(axis=(1, 2)).argmin() == 6


def test_nothing_shows_while_a_hiding_effect_loads(monkeypatch):
    processor, load = Processor(Recipe("none")), module._load
    loading, may_finish = threading.Event(), threading.Event()
    assert np.array_equal(play(processor, range(5))[0], PICTURES[4])

    def slow_load(*arguments):
        loading.set()
        may_finish.wait(60)
        return load(*arguments)

    monkeypatch.setattr(module, "_load", slow_load)
    with ThreadPoolExecutor() as pool:
        change = pool.submit(processor.change, WHITE)
        assert loading.wait(60)
        meanwhile, _ = play(processor, [5])
        may_finish.set()
        change.result()
    picture, result = play(processor, [6])
    assert np.ptp(meanwhile) == 0
    assert result.index == 6 and picture[4, -4].min() == 255
    assert np.array_equal(picture[48, 54], PICTURES[6][48, 54])


def test_nothing_shows_after_a_hiding_effect_fails_to_load():
    processor = Processor(Recipe("none"))
    with pytest.raises(ModelError):
        processor.change(Recipe("blur", model="gone.onnx"))
    assert np.ptp(play(processor, [0])[0]) == 0
    processor.change(Recipe("none"))
    assert np.array_equal(play(processor, [1])[0], PICTURES[1])


def test_zones_and_hints_apply_while_it_runs():
    processor = Processor(Recipe("mask"))
    assert play(processor, range(5))[0].any()
    processor.set_zones([Zone([(0, 0), (0.7, 0), (0.7, 1), (0, 1)])])
    assert not play(processor, [5, 6])[0].any()
    with pytest.raises(InputError, match="128x96"):
        processor.hint(Hint(points=[(500, 5)]))
    mask = np.zeros((96, 128), bool)
    mask[20:70, 98:] = True
    processor.hint(Hint(mask=mask))
    assert play(processor, [7])[0][45, 112] == 255
