import json
import random

import cv2
import numpy as np
import pytest

from layerflow.errors import InputError, OutputError
from layerflow.model.zones import Zone, load_zones, save_zones, watched

TRIANGLE = [(0, 0), (1, 0), (0, 1)]


def rectangle(left, top, right, bottom, *details):
    return Zone([(left, top), (right, top), (right, bottom), (left, bottom)], *details)


def random_zone(chance):
    points = [(chance.random(), chance.random()) for _ in range(chance.randint(3, 7))]
    name = "".join(chance.choices("ab \"'\\#=[ä門🚪", k=chance.randint(0, 6)))
    return Zone(points, chance.choice(["ignore", "watch"]), name)


def test_everything_is_watched_but_what_is_ignored():
    assert watched([], (4, 8)).all()
    expected = np.ones((4, 8), bool)
    expected[:1, 4:] = False
    assert np.array_equal(watched([rectangle(0.5, 0, 1, 0.25)], (4, 8, 3)), expected)


def test_watch_zones_add_up_and_ignoring_wins():
    zones = [rectangle(0, 0, 1, 0.5), rectangle(0, 0, 0.5, 1, "watch"), rectangle(0.25, 0, 0.75, 1, "watch")]
    assert watched(zones, (2, 4)).tolist() == [[False] * 4, [True, True, True, False]]


def test_a_zone_covers_the_pixel_centres_inside_it():
    chance = random.Random(0)
    for zone in (random_zone(chance) for _ in range(20)):
        outline = np.float32(zone.points) * np.float32([13, 9]) - 0.5
        expected = [[cv2.pointPolygonTest(outline, (x, y), False) > 0 for x in range(13)] for y in range(9)]
        assert zone.covers((9, 13)).tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[(0, 0), (1, 1)]], "three or more"),
        ([[(0, 0), (0.3, 0.3), (1, 1)]], "one line"),
        ([[(0, 0), (640, 0), (0, 1)]], "from 0 to 1, not 640"),
        ([[(0, 0), (float("nan"), 0), (0, 1)]], "not nan"),
        ([[(0, 0), ("1", 0), (0, 1)]], "not '1'"),
        ([[0, 0, 1, 1]], "pairs"),
        ([TRIANGLE, "Watch"], "ignore or watch"),
        ([TRIANGLE, "watch", "a\nb"], "one line of text"),
    ],
)
def test_bad_zone_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Zone(*arguments)


@pytest.mark.parametrize("name", ["zones.json", "zones.TOML"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_zones_come_back_also_from_windows(tmp_path, name, encoding):
    chance, path = random.Random(1), tmp_path / name
    for count in range(6):
        zones = tuple(random_zone(chance) for _ in range(count))
        save_zones(path, zones)
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
        assert load_zones(path) == zones
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"zones": []}, "'version' is missing"),
        ({"version": 2, "areas": []}, "version is 2, and must be 1"),
        ({"version": 1, "zones": {}}, "must be a list"),
        (
            {"version": 1, "zones": [{"points": TRIANGLE}, {"type": 1}]},
            "zone 2: .*'type'.*points, kind, name",
        ),
        ([], "expected a table"),
    ],
)
def test_bad_file_is_refused_by_name(tmp_path, document, message):
    (tmp_path / "z.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"z\.json: .*{message}"):
        load_zones(tmp_path / "z.json")


def test_missing_folder_is_reported(tmp_path):
    with pytest.raises(InputError, match="can't read"):
        load_zones(tmp_path / "gone" / "z.json")
    with pytest.raises(OutputError, match="can't write"):
        save_zones(tmp_path / "gone" / "z.json", [])


@pytest.mark.parametrize("name", ["zones.json", "zones.toml"])
def test_mangled_file_gives_zones_or_one_line(tmp_path, name):
    chance, path, refused = random.Random(2), tmp_path / name, 0
    save_zones(path, [Zone(TRIANGLE, "watch", "door")])
    whole = path.read_bytes()
    for _ in range(300):
        start = chance.randrange(len(whole))
        junk = bytes(chance.choices(b'[]{}",=.-e019\n\x00\xff', k=chance.randint(0, 2)))
        path.write_bytes(whole[:start] + junk + whole[start + chance.randint(0, 4) :])
        try:
            assert all(0 <= np.min(zone.points) <= np.max(zone.points) <= 1 for zone in load_zones(path))
        except InputError as error:
            refused += 1
            assert name in str(error) and "\n" not in str(error)
    assert 100 < refused < 300
