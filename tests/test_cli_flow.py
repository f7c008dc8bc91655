import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from media_files import moving_square, write_video

from layerflow.cli.main import main
from layerflow.scenes import texture

STEP = (3, -1)


@pytest.fixture
def flow(tmp_path, monkeypatch, capsys):
    """Runs the command beside `a.png` and `b.png`, and returns its status and lines."""
    monkeypatch.chdir(tmp_path)
    picture = texture(np.random.default_rng(0), 33, 47, (120, 120, 120), contrast=30.0)
    cv2.imwrite("a.png", picture)
    cv2.imwrite("b.png", np.roll(picture, STEP[::-1], (0, 1)))

    def flow(arguments):
        try:
            status = main(["flow", "--device", "cpu", *arguments.split()])
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert printed.out == ""
        return status, [line for line in printed.err.splitlines() if "compiling" not in line.lower()]

    return flow


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "layerflow", "flow", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ".flo" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {"av", "numba", "numpy"}


@pytest.mark.parametrize(("name", "read"), [("out.flo", cv2.readOpticalFlow), ("out.NPY", np.load)])
def test_it_writes_the_flow_from_the_first_picture_to_the_second(flow, name, read):
    assert flow(f"a.png b.png -o {name}") == (0, [])
    assert (read(name).shape, read(name).dtype) == ((33, 47, 2), np.float32)
    assert np.abs(read(name) - STEP).mean() < 0.1
    assert set(contents()) == {"a.png", "b.png", name}


def test_a_picture_shows_motion_in_colour_and_rest_in_white(flow):
    assert flow("a.png b.png -o moved.png") == flow("a.png a.png -o still.png") == (0, [])
    assert (cv2.imread("still.png") == 255).all()
    blue, green, red = cv2.imread("moved.png").mean(axis=(0, 1))
    assert red > max(blue, green) + 100


def test_an_output_is_replaced_only_on_request(flow):
    Path("out.npy").write_text("mine")
    assert flow("a.png b.png -o out.npy") == (
        1,
        ["layerflow: out.npy already exists: add --overwrite to replace it"],
    )
    assert Path("out.npy").read_text() == "mine"
    assert flow("a.png b.png -o out.npy --overwrite --preset fast") == (0, [])
    assert np.load("out.npy").shape == (33, 47, 2)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("a.png b.png", 2, "--output"),
        ("a.png b.png -o a.png --overwrite", 1, "is an input"),
        ("a.png b.png -o b.png --overwrite", 1, "is an input"),
        ("a.png b.png -o out.mp4", 1, ".flo, .npy"),
        ("a.png b.png -o absent/out.flo", 1, "can't write absent/out.flo"),
        ("a.png absent.png -o out.flo", 1, "absent.png does not exist"),
        ("a.png small.png -o out.flo", 1, "same size, not 47x33 and 9x8"),
        ("text.png b.png -o out.flo", 1, "text.png"),
        ("clip.mp4 b.png -o out.flo", 1, "several frames"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(flow, arguments, status, words):
    cv2.imwrite("small.png", np.zeros((8, 9), np.uint8))
    Path("text.png").write_text("no picture")
    write_video(Path("clip.mp4"), moving_square(3)[0])
    before = contents()
    found, (line,) = flow(arguments)
    assert found == status and words in line
    assert contents() == before
