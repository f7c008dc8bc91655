"""Puts the person model into a folder, from the `mediapipe` wheel, for tests that can't reach a model hub.

python tools/fetch_person_model.py FOLDER && export LAYERFLOW_MODELS=FOLDER
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FILE = "selfie_segmentation_landscape.tflite"
# Every wheel holds the same file, but not every Python has a wheel.
WHEEL = ["mediapipe==0.10.21", "--python-version=3.12", "--platform=manylinux_2_28_x86_64"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder / FILE
    if target.exists():
        return
    with tempfile.TemporaryDirectory() as downloads:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", downloads]
        subprocess.run([*pip, *WHEEL], check=True)
        with zipfile.ZipFile(next(Path(downloads).iterdir())) as wheel:
            model = wheel.read(f"mediapipe/modules/selfie_segmentation/{FILE}")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(model)


if __name__ == "__main__":
    main()
