import numpy as np
import pytest

import needlesight as ns
from needlesight.planar.steering import Steering
from needlesight.sim.echo import Echo


@pytest.mark.parametrize(("needle", "expected"), [(24.9, 20), (15.1, 20), (26, 26), (-10, -10), (70, 45)])
def test_the_five_degree_rule_and_the_limit(needle, expected):
    assert Steering(ns.SteerRange()).next(20, needle) == expected


def test_a_needle_between_two_coarse_angles_causes_no_hunting():
    steering, steers = Steering(ns.SteerRange(30, (0, 15, 30))), [15.0]
    for needle in 22.5 + np.random.default_rng(0).normal(0, 0.3, 200):
        steers.append(steering.next(steers[-1], needle))
    assert set(steers) == {15}


@pytest.mark.parametrize(("heading", "expected"), [(0, {-30, -15, 15, 30}), (-1, {-30, -15})])
def test_the_sweep_covers_the_sides_that_are_possible(heading, expected):
    steering, steers = Steering(ns.SteerRange(30, (-45, -30, -15, 15, 30, 45)), heading), [0.0]
    for _ in range(8):
        steers.append(steering.next(steers[-1], None))
    assert set(steers[1:]) == expected


@pytest.mark.parametrize(("angle", "side"), [(42, "right"), (12, "left")])
def test_the_loop_finds_a_needle_and_settles_on_it(angle, side):
    scanner = ns.SimulatedScanner(ns.Insertion(angle, side, frames=30), seed=2, echo=Echo())
    steers = [frame.steer_deg for frame, _ in ns.Locator().follow(scanner)]
    assert len(set(steers[15:])) == 1 and steers[-1] == pytest.approx(scanner.truth.angle_deg, abs=5)


def test_a_range_that_the_scanner_does_not_share_is_refused():
    with pytest.raises(ns.InputError, match="steer_range"):
        next(ns.Locator(steer_range=ns.SteerRange(15)).follow(ns.SimulatedScanner()))
