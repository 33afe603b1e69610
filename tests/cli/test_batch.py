import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from needlesight.io.images import write_image

BIN = Path(sys.executable).parent
EACH = "locate", "in", "--each", "--out", "out", "--no-video"
PATIENCE_S = 240  # only a failing test waits so long


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, still):
    monkeypatch.chdir(tmp_path)
    for folder in ("in/a", "in/b"):
        Path(folder).mkdir(parents=True)
    np.save("in/a/clip.npy", np.array([still[0]] * 2))
    np.save("in/b/Clip.npy", np.array([still[0]] * 3))
    write_image(tmp_path / "in/<b>#1.png", still[0])


def frames_by_input(out="out"):
    records = [json.loads(path.read_text()) for path in Path(out).glob("*/run.json")]
    return {record["input"]: sum(record["counts"].values()) for record in records}


def test_a_bad_file_spoils_no_other_and_a_rerun_does_only_what_is_new(command):
    Path("in/bad.mp4").write_text("words")
    done = command(*EACH)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "bad.mp4" in done.stderr
    assert frames_by_input() == {"clip.npy": 2, "Clip.npy": 3, "<b>#1.png": 1}
    index = Path("out/index.html").read_text()
    assert "<b>" not in index and "./%3Cb%3E%231/report.html" in index and "failed" in index
    Path("in/bad.mp4").unlink()
    np.save("in/b/Clip.npy", np.load("in/a/clip.npy")[:1])
    assert "2 already done, 1 done" in command(*EACH).stdout
    assert frames_by_input()["Clip.npy"] == 1
    assert "3 done" in command(*EACH, "--gain", 2, "--workers", 1).stdout


def test_a_later_input_of_the_same_name_leaves_earlier_results_alone(command):
    shutil.move("in/b/Clip.npy", "in/b/clip.npy")
    for folder in "ab":
        command("locate", f"in/{folder}", "--each", "--out", "out", "--no-video")
    assert sorted(
        len(path.read_text().splitlines()) for path in Path("out").glob("*/needle.csv")
    ) == [3, 4]


def test_each_obeys_a_clips_folder_as_evaluate_does(command):
    command("simulate", "--out", "clips/pairs", "--frames", 2, "--steer", 30)
    Path("clips/plain").mkdir()
    shutil.copy("in/a/clip.npy", "clips/plain")
    Path("clips/plain/clip.json").write_text(
        '{"probe": "bottom", "side": "left", "stills": true, "spacing_mm": 0.2}'
    )
    command(
        "locate", "clips", "--each", "--side", "right", "--out", "out", "--no-video", "--workers", 1
    )
    used = {
        path.parent.name: json.loads(path.read_text())["settings"]
        for path in Path("out").glob("*/run.json")
    }
    assert used.keys() == {"clip", "normal"}
    plain = {"probe": "bottom", "side": "right", "stills": True, "spacing_mm": [0.2, 0.2]}
    pairs = {"steered": "steered", "steer": "steer.csv", "spacing_mm": [0.1, 0.1]}
    assert plain.items() <= used["clip"].items() and pairs.items() <= used["normal"].items()


def kill_a_busy_worker(processes):
    """Waits for a process to have its results open."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        for process in processes():
            with contextlib.suppress(psutil.Error):  # one that has just ended
                if any(file.path.endswith("needle.csv") for file in process.open_files()):
                    return os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.02)
    pytest.fail("no worker started a job")


def wait_until_listening(port):
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    pytest.fail("the scheduler did not start")


@pytest.fixture
def long_inputs(still):
    for name in ("one", "two", "three"):
        np.save(name, np.array([still[0]] * 60))
    return [
        BIN / "needlesight",
        "locate",
        "one.npy",
        "two.npy",
        "three.npy",
        "--out",
        "out",
        "--no-video",
    ]


def test_a_killed_worker_loses_nothing(long_inputs):
    with subprocess.Popen([*long_inputs, "--workers", "2"]) as run:
        kill_a_busy_worker(psutil.Process(run.pid).children)
    assert run.returncode == 0 and list(frames_by_input().values()) == [60] * 3
    assert not list(Path("out").glob("*/.needlesight-*"))


def test_a_dask_cluster_runs_the_same_job_and_survives_a_killed_worker(long_inputs, command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    worker = [BIN / "dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]
    commands = [BIN / "dask", "scheduler", "--port", str(port), *local], worker, worker
    cluster = [psutil.Popen(each, cwd="in", stderr=subprocess.DEVNULL) for each in commands]
    try:
        wait_until_listening(port)  # the command itself waits only ten seconds
        with subprocess.Popen([*long_inputs, "--scheduler", address]) as run:
            kill_a_busy_worker(lambda: cluster[1:])
        assert run.returncode == 0 and list(frames_by_input().values()) == [60] * 3
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    command("locate", "one.npy", "--out", "alone", "--no-video", "--threads", 1)
    assert Path("alone/needle.csv").read_text() == Path("out/one/needle.csv").read_text()
