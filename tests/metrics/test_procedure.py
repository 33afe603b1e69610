"""The measures, against the truth of scripts, with a detector's jitter added."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import needlesight as ns
from needlesight.sim.procedure import Pose, Procedure, ProcedureScanner, random_procedure

SPACING = 0.1


def pixels(point):
    return (point[0] + 19) / SPACING, point[1] / SPACING


def results(procedure, jitter_mm=0.0, wrong=0.0, seed=0, **fields):
    rng = np.random.default_rng(seed)
    for pose in map(procedure.pose, range(procedure.frames)):
        common = {
            "time_s": pose.time_s,
            "spacing_mm": (SPACING,) * 2,
            "region": (0, 0, 380, 400),
            "follows_on": True,
        }
        if not (pose.needle and pose.in_plane):
            yield ns.Result("none", 0, **common | fields)
            continue
        tip = pose.needle.behind_tip(
            rng.normal(0, jitter_mm) + 8 * (rng.random() < wrong and pose.inserted_mm > 12)
        )
        tip += rng.normal(0, jitter_mm / 3, 2)
        yield ns.Result(
            "seen", 1, needle=ns.Needle(pixels(tip), pixels(pose.needle.tail)), **common | fields
        )


def script(*poses, rate=15):
    return Procedure(tuple(Pose(*pose) for pose in poses), 0, 0, 0j, frames_per_second=rate)


PUSH = script((0, 0, 30), (2, 20, 30), (3, 20, 30))


@pytest.mark.parametrize("seed", range(1, 5))
def test_scripts_are_measured_through_jitter_and_wrong_tips(seed):
    procedure = random_procedure(seed)
    last = max(procedure.poses[::-1][:3], key=lambda pose: pose.inserted_mm)
    poses = tuple(
        pose._replace(slide_mm=0) for pose in procedure.poses
    )  # a slide shows only in the pixels
    procedure = replace(procedure, poses=poses, target_mm=last.tip_mm)
    target = (*pixels((last.tip_mm.real, last.tip_mm.imag)), 25)
    found = ns.measure(results(procedure, 0.4, 0.05, seed), target=target).measures
    truth = procedure.measures()
    assert (found.passes, found.redirections) == (truth.passes, truth.redirections)
    assert found.tip_visible_share == pytest.approx(truth.tip_visible_share, abs=0.02)
    assert found.needle_s == pytest.approx(truth.needle_s, rel=0.03)
    assert found.path_mm == pytest.approx(truth.path_mm, rel=0.1)
    assert found.time_to_target_s == pytest.approx(truth.time_to_target_s, rel=0.1)
    assert found.unseen_advance_mm == pytest.approx(truth.unseen_advance_mm, abs=2.5)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([8, 15, 30]))
def test_a_resting_needle_travels_nowhere(seed, rate):
    found = ns.measure(
        results(script((0, 20, 30), (3, 20, 30), rate=rate), 0.4, seed=seed)
    ).measures
    actual = (found.passes, found.redirections, found.path_mm, found.unseen_advance_mm)
    assert actual == (1, 0, 0, 0)


def test_events_tell_the_story_in_order():
    first = (0, -3, 20), (1, 10, 20), (2, 16, 20, 0, False), (3, 25, 20), (4, 12, 20)
    second = (4.5, 12, 32), (6, 25, 32), (8, -5, 32), (9, -5, 32)
    third = (11, 20, 32), (12, 20, 32), (13, 20, 32, 0, False)
    tip = Pose(0, 25, 32).tip_mm
    measures, events = ns.measure(
        results(script(*first, *second, *third)), target=(*pixels((tip.real, tip.imag)), 25)
    )
    found = [(each.event, each.pass_number) for each in events]
    assert found == [
        *(("entry", 1), ("pass", 1), ("tip_lost", 1), ("tip_found", 1)),
        *(("pass", 2), ("redirection", 2), ("target_reached", 2), ("withdrawal", 2)),
        *(("entry", 3), ("pass", 3), ("tip_lost", 3)),
    ]
    assert [events[2].time_s, events[3].time_s] == pytest.approx([1, 2], abs=0.1)
    assert measures.unseen_advance_mm == pytest.approx(6, abs=1)


def test_what_is_unknown_is_empty():
    found = ns.measure(results(PUSH, time_s=None, spacing_mm=None), target=(0, 399, 5)).measures
    assert found == ns.Measures(None, 1, 1, 0, None, None, None, 0, 0, 0)
    actual = ns.measure(results(script((0, -5, 30), (2, -5, 30))))
    assert actual == (ns.Measures(flag="no needle found"), [])
    assert ns.measure(results(PUSH, follows_on=False)).measures == ns.Measures(flag="not a film")


def test_doubt_is_counted_until_it_is_checked():
    unsure = ns.measure(results(PUSH, doubtful=True)).measures
    assert (unsure.doubtful_share, unsure.checked_share, unsure.flag) == (1, 0, "mostly doubtful")
    checked = ns.measure(results(PUSH, doubtful=True, checked=True)).measures
    assert (checked.doubtful_share, checked.checked_share, checked.flag) == (0, 1, None)


def test_a_doubtful_tip_that_jumps_and_rests_is_no_pass_unless_it_is_checked():
    def passes(**fields):
        pull = list(results(script((0, 25, 30), (5, 10, 30))))
        pull[40:60] = (
            replace(each, needle=pull[0].needle, doubtful=True, **fields) for each in pull[40:60]
        )
        return ns.measure(pull).measures.passes

    assert (passes(), passes(checked=True)) == (1, 2)


def test_a_doubtful_pass_counts_only_if_it_advances_steadily():
    out_and_in = list(results(script((0, 25, 30), (2, -6, 30), (4, -6, 30), (7, 25, 30))))
    out, second = out_and_in[:60], [replace(each, doubtful=True) for each in out_and_in[60:]]
    resting = [replace(second[-1], time_s=each.time_s) for each in second]
    assert ns.measure(out + second).measures.passes == 2
    assert ns.measure(out + resting).measures.passes == 1


def test_a_cut_is_not_travel():
    first, second = (list(results(script((0, mm, 30), (1, mm, 30)))) for mm in (10, 25))
    found = ns.measure([*first, replace(second[0], follows_on=False), *second[1:]]).measures.path_mm
    assert found == 0


def test_a_probe_that_slides_is_not_a_needle_that_moves():
    slide = script((0, 20, 30, 0), (0.5, 20, 30, 0), (1.5, 20, 30, 4), (2.2, 20, 30, 4), rate=10)
    frames = list(iter(ProcedureScanner(slide).acquire, None))
    assert ns.measure(results(slide)).measures.path_mm == pytest.approx(4, abs=0.3)
    assert ns.measure(results(slide), frames).measures.path_mm == 0
    with pytest.raises(ns.InputError, match="fewer frames"):
        ns.measure(results(slide), frames[:3])
