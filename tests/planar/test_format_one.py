"""The model that was released as format 1, taken from the project's history."""

import math
import subprocess
from pathlib import Path

import pytest

import needlesight as ns
from needlesight.io.labels.finding import find_clips
from needlesight.workflows.measure import measure_clips


@pytest.fixture(scope="module")
def old_model(tmp_path_factory):
    show = ["git", "show", "b37ebdf:src/needlesight/planar/needle.onnx"]
    shown = subprocess.run(show, cwd=Path(__file__).parent, capture_output=True)
    if shown.returncode:
        pytest.skip("this checkout has no history")
    path = tmp_path_factory.mktemp("model") / "old.onnx"
    path.write_bytes(shown.stdout)
    return path


def test_it_follows_an_insertion(old_model, scan):
    clip = scan(angle_deg=25, frames=30)[6:16]
    results = ns.Locator(model=old_model).locate(frame for frame, _ in clip)
    for result, (_, truth) in zip(results, clip, strict=True):
        assert math.dist(result.tip, truth.tip) < 8


def test_it_reads_a_pair(old_model, pair):
    assert math.dist(ns.Locator(model=old_model).update(pair[0]).tip, pair[1].tip) < 5


def test_it_still_finds_real_needles_in_stills(old_model, shared):
    clips = find_clips([shared / "data/real-needles/linear-screenshots"], None, {})
    verdicts = [outcome.verdict for outcome in measure_clips(clips, old_model, 1)]
    assert verdicts.count("hit") >= 4


def test_training_on_from_it_is_refused_with_the_reason(old_model, refusal, tmp_path):
    out = tmp_path / "new.onnx"
    line = refusal("train", "--retrain", "--model", old_model, "--out", out, "--processes", 1)
    assert "format 2" in line
