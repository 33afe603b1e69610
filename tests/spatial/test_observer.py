import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import needlesight as ns
from needlesight.sim.steerable import SteerableInsertion
from needlesight.spatial.axis_filter import AxisFilter

SETUP = ns.Setup((0, 0, 0), (0, 0, 1), (1, 0, 0))


def follow(insertion, setup, sd=0.1):
    """The estimate at each volume's time, from true tips plus noise."""
    tracker = ns.Tracker(setup)
    rng = np.random.default_rng(insertion.seed)
    estimates = []
    for sample in insertion.robot:
        tracker.update_robot(**vars(sample))
        if (time_s := sample.time_s) in insertion.volume_times:
            tip = None
            if time_s - 1 not in insertion.hidden:
                tip = insertion.tip_mm(time_s) + rng.normal(0, sd, 3)
            estimates.append(tracker.update_tip(tip, time_s, sd))
    return estimates


def pushed_straight(seconds):
    tracker = ns.Tracker(ns.Setup((0, 0, 0), (0, 0, 1)))
    for t in range(seconds + 1):
        tracker.update_robot(t, t, 0)
        tracker.update_tip((0, 0, t), t, 0.1)
    return tracker


# A wait in s, a push in mm, a spin in degrees, and the measured tip's error in mm.
STEP = st.tuples(st.floats(0, 5), st.floats(-8, 8), st.floats(-900, 900), st.floats(-9, 9))


@given(st.lists(STEP, max_size=25))
def test_the_covariance_stays_valid_whatever_happens(steps):
    tracker = ns.Tracker(SETUP)
    total = np.zeros(3)
    for *step, miss in steps:
        total += step
        tip = tracker.update_robot(*total).tip_mm + miss
        estimate = tracker.update_tip(tip if miss > -5 else None, total[0], 0.01)
        assert np.linalg.eigvalsh(estimate.covariance).min() > 0
        assert np.linalg.norm(estimate.direction) == pytest.approx(1)
        assert tracker.path_mm[-1] == pytest.approx(estimate.tip_mm)


def test_uneven_steps_reach_the_same_place():
    def tip(times):
        tracker = ns.Tracker(SETUP)
        return [tracker.update_robot(t, 2 * t, 15 * t) for t in times][-1].tip_mm

    assert tip([0, 0.01, 7, 7, 7.3, 20]) == pytest.approx(tip(np.linspace(0, 20, 500)), abs=0.02)


def test_the_first_push_takes_up_play_once_and_the_region_allows_for_none():
    tracker = ns.Tracker(ns.Setup((0, 0, 0), (0, 0, 1), entry_sd_mm=0.01))
    first, second = tracker.update_robot(0, 1, 0), tracker.update_robot(1, 2, 0)
    assert first.tip_mm[2] == pytest.approx(0.6, abs=0.01)
    assert first.shortfall_mm == pytest.approx(0.4, abs=0.01)
    assert second.tip_mm[2] - first.tip_mm[2] == pytest.approx(1, abs=0.02)
    assert first.radius_95_mm > 0.4


def test_spinning_in_place_winds_the_shaft_and_leaves_the_tip():
    tracker = ns.Tracker(SETUP)
    before = tracker.update_robot(0, 20, 0)
    wound, unwound = tracker.update_robot(1, 20, 720), tracker.update_robot(2, 20, 0)
    assert unwound.tip_mm == pytest.approx(before.tip_mm, abs=0.01)
    assert wound.twist_deg > 30 and unwound.twist_deg < -30


def test_a_needle_drawn_back_keeps_to_its_track_though_it_has_been_turned_over():
    tracker = ns.Tracker(SETUP)
    on_the_way = [tracker.update_robot(n, n, 0) for n in range(41)][15]
    tracker.update_robot(41, 40, 230)
    back = [tracker.update_robot(42 + n, 40 - n / 4, 230) for n in range(101)][-1]
    assert back.tip_mm == pytest.approx(on_the_way.tip_mm, abs=0.1)
    assert back.direction == pytest.approx(on_the_way.direction, abs=0.02)
    assert len(tracker.path_mm) == 16


def test_a_late_tip_counts_at_the_time_it_was_taken():
    def run(delay):
        tracker = ns.Tracker(SETUP)
        for n in range(120):
            tracker.update_robot(n / 10, n / 8, 5 * n)
            if n % 10 == delay % 10 and delay <= n < 90 + delay:
                tracker.update_tip((0.3, -0.2, (n - delay) / 8), (n - delay) / 10 + 0.03)
        return tracker.estimate

    assert run(17).tip_mm == pytest.approx(run(0).tip_mm, abs=1e-9)
    assert run(17).covariance == pytest.approx(run(0).covariance, abs=1e-9)


def test_a_lone_outlier_is_gated_and_a_real_shift_is_followed():
    tracker = pushed_straight(10)
    estimate = tracker.update_tip((6, 0, 10), 10.1, 0.1)
    assert estimate.state == "lost" and abs(estimate.tip_mm[0]) < 0.05
    estimate = tracker.update_tip((6, 0, 10.2), 10.2, 0.1)
    assert estimate.state == "seen" and estimate.tip_mm[0] == pytest.approx(6, abs=0.1)


def test_a_gap_in_the_log_is_not_inserted_twice():
    tracker = pushed_straight(10)
    for t in range(11, 19):
        assert tracker.update_tip((0, 0, t), t, 0.1).state == "seen"
    assert tracker.update_robot(19, 19, 0).tip_mm[2] == pytest.approx(19, abs=0.5)


def test_curvature_and_shortfall_are_learnt():
    insertion = SteerableInsertion(2, seconds=45, layers_kpa=(40, 40), hidden=range(0))
    last = follow(insertion, insertion.setup())[-1]
    path = np.array([insertion.tip_mm(t) for t in range(46)])
    assert last.curvature_per_mm == pytest.approx(0.02, rel=0.2)
    travelled_mm = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    assert last.shortfall_mm == pytest.approx(67.5 - travelled_mm, abs=0.6)


def test_a_stiffness_map_lowers_the_error_while_lost():
    def lost_error(with_map):
        cases = [SteerableInsertion(seed) for seed in range(4)]
        lost = [(c, e) for c in cases for e in follow(c, c.setup(with_map)) if e.state == "lost"]
        return np.mean([np.linalg.norm(e.tip_mm - c.tip_mm(e.time_s)) for c, e in lost])

    assert lost_error(True) < 0.8 * lost_error(False)


def test_commands_smooth_the_sensor_but_a_stall_is_believed():
    axis = AxisFilter(sensor_sd=0.03)
    rng = np.random.default_rng(0)
    errors = []
    for n in range(300):
        axis = axis.updated(n * 0.05 + rng.normal(0, 0.03), n * 0.05)
        errors.append(axis.value - n * 0.05)
    assert np.std(errors) < 0.02
    for n in range(300, 340):
        axis = axis.updated(15, n * 0.05)
    assert axis.value == pytest.approx(15, abs=0.15)
    assert axis.updated(None, 18).value == pytest.approx(axis.value + 1.05)
