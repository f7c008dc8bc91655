"""From a model's name to a network."""

import os
import re
from pathlib import Path

from layerflow.errors import ModelError
from layerflow.networks import hub
from layerflow.networks.network import Network
from layerflow.networks.preprocessing import Preprocessing, read_preprocessing
from layerflow.networks.runtimes import RUNTIMES, OpenCv, failures_of

FOLDER_VARIABLE = "LAYERFLOW_MODELS"
PERSON_STEM = "selfie_segmentation_landscape"
# As accurate as the square variant on wide and upright pictures alike, with 56% of its pixels.
PERSON_REPOSITORY = "onnx-community/mediapipe_selfie_segmentation_landscape"
PERSON_REVISION = "2497d5bec26c626c7b3c4edc6e1fefc21b64f6c3"
_PERSON_FILE = "onnx/model.onnx"
_PERSON_INPUT = (1, 3, 144, 256)
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")


def load_network(name: str | os.PathLike[str]) -> Network:
    """`name` is "person", an ONNX or TFLite file, or "owner/model[/file]" on Hugging Face."""
    name = os.fspath(name)
    if name == "person":
        return _load_person()
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return _load_file(Path(name), Preprocessing())
    match = _HUB_NAME.fullmatch(name)
    if not match or Path(match[1]).suffix.lower() in RUNTIMES or Path(match[1]).parent.is_dir():
        raise ModelError(f"no model {name!r}: give person, an .onnx or .tflite file, or a Hugging Face name")
    path, config = hub.fetch(match[1], match[2], advice="download the file yourself and give its path")
    return _load_file(path, read_preprocessing(config) if config else Preprocessing())


def _load_file(path: Path, preprocessing: Preprocessing) -> Network:
    if path.suffix.lower() not in RUNTIMES:
        raise ModelError(f"the model {path} is not an .onnx or .tflite file")
    with failures_of(path):
        return Network(path, RUNTIMES[path.suffix.lower()](path), preprocessing)


def _load_person() -> Network:
    path = _find_person()
    with failures_of(path):
        return Network(path, OpenCv(path, _PERSON_INPUT), Preprocessing())


def _find_person() -> Path:
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder:
        for suffix in RUNTIMES:
            path = Path(folder, PERSON_STEM + suffix).expanduser()
            if path.is_file():
                return path
    place = f"in {folder}" if folder else f"in a folder, and set {FOLDER_VARIABLE} to that folder"
    advice = f"save its {_PERSON_FILE} as {PERSON_STEM}.onnx {place}"
    return hub.fetch(PERSON_REPOSITORY, _PERSON_FILE, advice, PERSON_REVISION)[0]
