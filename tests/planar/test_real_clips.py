"""Each real clip's measured figures. Change one only with the weights or the design."""

import itertools
import math

import pytest

import needlesight as ns
from needlesight.io.labels.finding import find_clips
from needlesight.workflows.measure import measure_clips

SLACK = 1  # frames: another processor rounds differently
# Hits, wrong tips, false alarms.
FIGURES = {
    "real-needles/convex-phantom-00": (17, 0, 0),
    "real-needles/convex-phantom-01": (9, 0, 0),
    "real-needles/convex-phantom-03": (6, 1, 0),
    "real-needles/convex-phantom-05": (11, 0, 0),
    "real-needles/convex-phantom-06": (1, 0, 0),
    "real-needles/convex-phantom-07": (26, 0, 0),
    "real-needles/convex-phantom-10": (5, 0, 0),
    "real-needles/handheld-faint": (12, 0, 0),
    "real-needles/handheld-vertical": (7, 0, 0),
    "real-needles/linear-screenshots": (6, 0, 0),
    "real-needles/prostate-biopsy-1": (7, 0, 0),
    "real-needles/prostate-biopsy-2": (10, 0, 4),
    "real-needles/prostate-in-vivo": (11, 0, 0),
    "real-needles/prostate-phantom": (25, 0, 0),
    "real-needles/side-fire-phantom": (1, 0, 0),
    "no-needle/breast": (0, 0, 0),
    "no-needle/liver": (0, 0, 0),
    "no-needle/muscle-moving": (0, 0, 0),
    "no-needle/muscle-screens": (0, 0, 0),
    "no-needle/nerve": (0, 0, 0),
    "no-needle/plexus-screens": (0, 0, 1),
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_clip_is_no_worse_than_it_was(shared, name):
    clips = find_clips([shared / "data" / name], None, {})
    verdicts = [outcome.verdict for outcome in measure_clips(clips, None, 1)]
    hits, wrong, false_alarms = FIGURES[name]
    assert verdicts.count("hit") >= hits - SLACK * (hits > 2)
    assert verdicts.count("wrong") <= wrong + SLACK * (wrong > 0)
    assert verdicts.count("false alarm") <= false_alarms + SLACK * (false_alarms > 0)


@pytest.mark.parametrize("name", ["abdomen", "chest-wall", "heart"])
def test_no_frame_of_a_needle_free_video_has_a_claim(shared, name):
    results = ns.Locator(threads=1).locate(ns.open(shared / "data/no-needle" / name / "clip.mp4"))
    assert {result.state for result in results} == {"none"}


def test_a_slow_withdrawal_never_jumps(shared):
    results = ns.Locator(0.035, threads=1).locate(
        ns.open(shared / "data/real-needles/handheld-faint/clip.mp4")
    )
    steps = [(a, b) for a, b in itertools.pairwise(results) if a.present and b.present]
    assert len(steps) > 400
    assert max(math.dist(a.tip_mm, b.tip_mm) for a, b in steps) < 3
