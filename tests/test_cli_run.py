import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from media_files import (
    flat,
    moving_square,
    noise,
    numbered,
    read_frames,
    read_pictures,
    write_picture,
    write_video,
)

from layerflow.cli.main import main
from layerflow.media.encoder import VideoEncoder
from layerflow.options import EFFECTS

FRAMES = 10


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command beside `in.mp4`, and returns its status and lines."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "in.mp4", moving_square(FRAMES)[0], options={"crf": "10"})

    def run(arguments):
        try:
            status = main(["run", *arguments.split()])
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert printed.out == ""
        return status, [line for line in printed.err.splitlines() if "compiling" not in line.lower()]

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "layerflow", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "masks/%06d.png" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"av", "cv2", "numba", "numpy", "tqdm"}


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_writes_every_frame_and_one_closing_line(run, effect):
    status, [line] = run(f"in.mp4 -o out.mov --effect {effect}")
    assert status == 0
    assert re.fullmatch(r"out\.mov: 10 frames in [\d.]+ s \([\d.]+ frames a second\)", line)
    assert [frame.time_s for frame in read_frames("out.mov")] == pytest.approx(np.arange(FRAMES) * 0.04)


def test_masks_belong_to_their_frames(run):
    assert run("in.mp4 -o masks/%06d.png --effect mask")[0] == 0
    masks, truths = np.array(read_pictures("masks"))[..., 0], moving_square(FRAMES)[1]
    assert set(np.unique(masks)) == {0, 255}
    errors = ((masks[6] > 0) != truths).sum(axis=(1, 2))
    assert errors.argmin() == 6


def test_one_picture_gives_one_picture(run, tmp_path):
    write_picture(tmp_path / "-one.png", noise(1, 33, 21)[0])
    assert run("--effect mask -o=-mask.png -- -one.png")[0] == 0
    assert np.shape(read_pictures("-mask.png")) == (1, 21, 33, 3)


def test_fps_and_encoder_options_are_used(run, tmp_path):
    for number, picture in enumerate(numbered(3)):
        write_picture(tmp_path / "in" / f"{number}.png", picture)
    assert run("in -o out.mp4 --fps 10 --crf 33 --encoder-preset ultrafast")[0] == 0
    assert [frame.time_s for frame in read_frames("out.mp4")] == pytest.approx([0, 0.1, 0.2])
    data = (tmp_path / "out.mp4").read_bytes()
    assert b"crf=33.0" in data and b"subme=0" in data


@pytest.mark.parametrize(
    ("background", "expected"),
    [("blue", (0, 0, 255)), ("#102030", (16, 32, 48)), ("1,2,3", (1, 2, 3)), ("wall.png", (9, 80, 7))],
)
def test_background_colour_or_picture(run, tmp_path, background, expected):
    write_picture(tmp_path / "wall.png", flat((9, 80, 7)))
    assert run(f"in.mp4 -o out/%d.png --effect replace --background {background}")[0] == 0
    assert tuple(read_pictures("out")[-1][4, -4]) == expected


def test_background_video_loops_at_its_own_speed(run, tmp_path):
    write_video(tmp_path / "wall.mkv", numbered(3), times_ms=[0, 80, 160])
    assert run("in.mp4 -o out/%d.png --effect replace --background wall.mkv")[0] == 0
    corners = [picture[4, -4, 0] for picture in read_pictures("out")]
    assert corners == pytest.approx([20, 20, 30, 30, 40] * 2, abs=2)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.mp4 -o out.mp4", 1, "missing.mp4 does not exist"),
        ("in.mp4 -o in.mp4 --overwrite", 1, "is an input"),
        ("in.mp4 -o old.mp4", 1, "--overwrite"),
        ("in.mp4 -o old.mp4 --overwrite --effect replace --background old.mp4", 1, "is an input"),
        ("in.mp4 -o out.mp4 --effect alpha", 1, ".webm"),
        ("in.mp4 -o out.mp4 --effect replace --background gone.png", 1, "gone.png does not exist"),
        ("in.mp4 -o out.mp4 --effect replace --background 1,2,300", 2, "neither a file nor a colour"),
        ("in.mp4 -o out.mp4 --background red", 1, "needs --effect replace"),
        ("in.mp4 -o out.mp4 --crf 99", 2, "from 0 to 51"),
        ("in.mp4 -o out.mp4 --fps nan", 1, "fps must be"),
        ("in.mp4", 2, "--output"),
    ],
)
def test_bad_request_gets_one_line_and_changes_nothing(run, tmp_path, arguments, status, message):
    write_video(tmp_path / "old.mp4", numbered(2))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    returned, [line] = run(arguments)
    assert returned == status and message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_cut_input_is_written_as_far_as_it_goes(run, tmp_path):
    path = write_video(tmp_path / "cut.mkv", noise(25))
    os.truncate(path, path.stat().st_size // 2)
    status, [line] = run("cut.mkv -o out.mp4")
    count = len(read_frames("out.mp4"))
    assert status == 1 and 8 < count < 15
    assert re.search(rf"cut\.mkv is cut short at 0\.\d s of 1\.0 s; the {count} frames .* out\.mp4$", line)


@pytest.mark.skipif(sys.platform == "win32", reason="a signal from os.kill ends a Windows process outright")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_leave_a_playable_partial_file(run, tmp_path, monkeypatch, number):
    write, flush = VideoEncoder.write, VideoEncoder.flush

    def signal_at_third_frame(self, picture, time_s, duration_s):
        if round(time_s / 0.04) == 2:
            os.kill(os.getpid(), number)
        write(self, picture, time_s, duration_s)

    def signal_again_while_closing(self):
        os.kill(os.getpid(), number)
        flush(self)

    monkeypatch.setattr(VideoEncoder, "write", signal_at_third_frame)
    monkeypatch.setattr(VideoEncoder, "flush", signal_again_while_closing)
    write_video(tmp_path / "long.mp4", noise(50))
    status, [line] = run("long.mp4 -o out.mp4")
    count = len(read_frames("out.partial.mp4"))
    assert status == 128 + number and 3 <= count < 50
    assert line.endswith(f"the first {count} frames are in out.partial.mp4")
    assert not (tmp_path / "out.mp4").exists()
