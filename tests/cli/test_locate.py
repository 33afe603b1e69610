import math
import re
from pathlib import Path

import numpy as np
import pytest

from needlesight.io.images import write_image
from needlesight.io.needle_csv import COLUMNS
from needlesight.io.recordings import open_recording
from needlesight.io.video import VideoWriter


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, still):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "still.png", still[0])


def tip(row):
    return float(row["tip_x"]), float(row["tip_y"])


def test_a_video_gives_rows_a_video_and_a_report(command, rows, scan, tmp_path):
    clip = scan(frames=12)
    name = '<img src=x onerror="1">.mp4'
    with VideoWriter(tmp_path / name) as movie:
        for frame, _ in clip:
            movie.write(frame.pixels, frame.time_s)
    assert command("locate", name, "--out", "out", "--spacing", "0.1").returncode == 0
    found = rows("out/needle.csv")
    assert tuple(found[0]) == COLUMNS
    assert [row["frame"] for row in found] == list(map(str, range(12)))
    assert (found[0]["present"], found[0]["state"], found[0]["tip_x"]) == ("0", "none", "")
    assert math.dist(tip(found[7]), clip[7][1].tip) < 5
    assert float(found[7]["time_s"]) == pytest.approx(7 / 15, abs=1e-3)
    x, y = np.rint([clip[7][1].behind_tip(back) for back in range(30, 90)]).astype(int).T
    shown = list(open_recording("out/enhanced.mp4"))
    assert len(shown) == 12
    assert shown[7].pixels[y, x].mean() > 1.2 * clip[7][0].pixels[y, x].mean()
    page = (tmp_path / "out/report.html").read_text()
    assert name not in page and "&lt;img" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_finding_nothing_names_the_edge_that_was_assumed(command, scan):
    np.save("empty.npy", scan(frames=12)[0][0].pixels)
    assert "give --probe" in command("locate", "empty.npy", "--out", "a").stderr
    assert not command("locate", "empty.npy", "--out", "b", "--probe", "top").stderr
    assert not command("locate", "still.png", "--out", "c").stderr


def test_simulated_pairs_go_straight_into_locate(command, rows, tmp_path):
    options = "--steer -30 --side right --frames 8 --seed 5"
    assert command("simulate", "--out", "clip", *options.split()).returncode == 0
    for steer in ("clip/steer.csv", "-30"):
        pairs = ("clip/normal", "--steered", "clip/steered", "--steer", steer)
        command("locate", *pairs, "--out", "out", "--no-video")
        found = rows("out/needle.csv")[4]
        assert math.dist(tip(found), tip(rows("clip/labels.csv")[4])) < 8
        assert (found["time_s"], found["tip_x_mm"], found["next_steer_deg"]) == ("", "", "-30.0")
    assert not (tmp_path / "out/enhanced.mp4").exists()
    assert "not empty" in command("simulate", "--out", "clip").stderr


@pytest.mark.parametrize("order", ["normal-first", "steered-first"])
def test_one_recording_may_alternate_normal_and_steered(command, rows, pair, order):
    frame, truth = pair
    np.save(
        "both.npy",
        np.array([frame.pixels, frame.steered][:: 1 if order == "normal-first" else -1] * 2),
    )
    command(
        "locate", "both.npy", "--alternating", order, "--steer", 35, "--out", "out", "--no-video"
    )
    assert [math.dist(tip(row), truth.tip) < 5 for row in rows("out/needle.csv")] == [True, True]


def test_stills_may_differ_in_size(command, rows, still, tmp_path):
    write_image(tmp_path / "wide.png", np.pad(still[0], ((0, 1), (301, 0))))
    assert command("locate", ".", "--stills", "--out", "out").returncode == 0
    first, second = map(tip, rows("out/needle.csv"))
    assert (second[0] - 301, second[1]) == pytest.approx(first, abs=3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("empty.mp4", "empty.mp4 is empty"),
        ("text.mp4", "not a readable video"),
        ("nothing", "holds no images"),
        ("clip/2.png", "2.png is damaged"),
        ("missing.mp4", "does not exist"),
        ("still.png --spacing 0,1", "positive"),
        ("still.png --gain 3", "from 1 to 2"),
        ("still.png --region 300,0,200,200", "reaches outside"),
        ("still.png --model text.mp4", "not an ONNX model"),
        ("still.png --steered still.png", "go together"),
        ("still.png --steered still.png --steer 80", "within 60"),
        ("still.png --steered two --steer 20", "as many of each"),
        ("two --steered two --steer steer.csv", "no steer for frame 0"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(refusal, tmp_path, arguments, cause):
    picture = (tmp_path / "still.png").read_bytes()
    files = {
        "empty.mp4": b"",
        "text.mp4": b"words",
        "nothing/a.txt": b"",
        "steer.csv": b"frame,steer_deg\n1,5\n2,5",
        "clip/1.png": picture,
        "clip/2.png": picture[:999],
        "two/1.png": picture,
        "two/2.png": picture,
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert cause in refusal("locate", *arguments.split(), "--out", "out")
    assert not (tmp_path / "out").exists()


def test_a_recording_that_a_folder_leaves_out_is_named(command, still, tmp_path):
    write_image(tmp_path / "other.png", still[0])
    np.save("stray.npy", [still[0]])
    done = command("locate", ".", "--out", "out", "--no-video")
    assert done.returncode == 0 and "stray.npy" in done.stderr


def test_the_shape_of_a_pixel_passes_to_the_enhanced_recordings(command, still, tmp_path):
    with VideoWriter(tmp_path / "wide.mp4") as movie:
        movie.write(still[0], pixel_aspect=4 / 3)
    command("locate", "wide.mp4", "--plus", "--out", "out")
    for name in ("enhanced.mp4", "enhanced.igs.mha"):
        assert next(iter(open_recording(f"out/{name}"))).pixel_aspect == pytest.approx(4 / 3)


def test_an_input_is_never_replaced(command, refusal, tmp_path):
    command("locate", "still.png", "--out", "out")
    before = (tmp_path / "out/enhanced.mp4").read_bytes()
    assert "is an input" in refusal("locate", "out/enhanced.mp4", "--out", "out", "--no-video")
    assert (tmp_path / "out/enhanced.mp4").read_bytes() == before


def test_the_demo_shows_a_needle_that_only_steering_finds(command, rows):
    assert command("demo", "--out", "out").returncode == 0
    found = rows("out/needle.csv")
    assert sum(row["state"] == "seen" for row in found) > 70
    assert float(found[-1]["next_steer_deg"]) == pytest.approx(40, abs=5)
    assert len(list(open_recording("out/side-by-side.mp4"))) == len(found)
    assert rows("out/3d/tip.csv")[-1]["state"] == "seen"


def test_simulated_clips_keep_their_backgrounds_upright(command):
    Path("tissue").mkdir()
    layers = np.tile(np.repeat(np.uint8([40, 160]), 8), 16)
    np.save("tissue/layers.npy", np.tile(layers[:, None], (2, 1, 256)))
    for seed in range(12):
        options = "--frames", 1, "--seed", seed, "--backgrounds", "tissue"
        assert command("simulate", "--out", f"clip{seed}", *options).returncode == 0
        (frame,) = open_recording(f"clip{seed}/frames")
        down, across = np.gradient(frame.pixels[::4, ::4].astype(float))
        assert np.abs(down).mean() > np.abs(across).mean()
