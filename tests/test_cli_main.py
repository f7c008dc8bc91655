"""What someone who has read nothing types first."""

from importlib.metadata import version

import pytest

from layerflow.cli.main import main


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("", 2, "list the webcams"),
        ("--version", 0, f"layerflow {version('layerflow')}"),
        ("run a.mp4 b.mp4", 2, "needs -o"),
        ("run 0 --effect blur --blurry", 2, "--blurry (see layerflow run --help)"),
        ("run videos -o b.mp4", 1, "layerflow batch"),
        ("run webcam", 1, "layerflow cameras"),
        ("run 127.0.0.1:554/stream --events e.jsonl", 1, "rtsp://"),
        ("run admin:secret@camera/stream --events e.jsonl", 1, "rtsp://"),
        ("serve feeds.toml", 1, "--config"),
    ],
)
def test_a_first_guess_leads_to_the_right_command(tmp_path, monkeypatch, capsys, arguments, status, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    try:
        returned = main(arguments.split())
    except SystemExit as stop:
        returned = stop.code
    printed = "".join(capsys.readouterr())
    assert returned == status and said in printed and "secret" not in printed
