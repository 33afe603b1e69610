import numpy as np
import pytest
from scipy import ndimage

import needlesight as ns
from needlesight.core.insertion import CHI2_95
from needlesight.sim.steerable import SteerableInsertion

INSERTION = SteerableInsertion(seed=1)


@pytest.fixture(scope="module")
def volumes():
    return {t: INSERTION.volume(t) for t in INSERTION.volume_times}


def run(volumes, robot=True, setup=None, **settings):
    tracker = ns.Tracker(setup or INSERTION.setup(), robot=robot, settings=ns.Settings(**settings))
    estimates = []
    for sample in INSERTION.robot:
        if robot:
            tracker.update_robot(**vars(sample))
        if sample.time_s in volumes:
            estimates.append(tracker.update_volume(volumes[sample.time_s], sample.time_s))
    return estimates


def miss(estimate):
    return estimate.tip_mm - INSERTION.tip_mm(estimate.time_s)


def lost_from(first, estimates):
    return [n for n in range(first, len(estimates)) if estimates[n].state == "lost"]


def seen_errors(estimates):
    return np.array(
        [np.linalg.norm(miss(estimate)) for estimate in estimates if estimate.state == "seen"]
    )


@pytest.mark.parametrize("robot", [True, False])
def test_the_needle_is_followed_lost_and_found_again(volumes, robot):
    estimates = run(volumes, robot)
    assert lost_from(3, estimates) == list(INSERTION.hidden)
    assert (np.diff([estimate.radius_95_mm for estimate in estimates[16:22]]) > 0).all()
    assert seen_errors(estimates).mean() < 0.25
    assert (
        np.mean([miss(e) @ np.linalg.solve(e.covariance, miss(e)) < CHI2_95 for e in estimates])
        > 0.85
    )


def read_only(voxels):
    return np.frombuffer(voxels.tobytes(), voxels.dtype).reshape(voxels.shape)


@pytest.mark.parametrize("stored", [np.asfortranarray, read_only, np.float64, np.int16])
def test_how_the_voxels_are_stored_does_not_move_the_tip(volumes, stored):
    early = {t: volume for t, volume in volumes.items() if t < 10}
    others = {t: ns.Volume(stored(v.voxels), v.origin, v.axes) for t, v in early.items()}
    for own, other in zip(run(early), run(others), strict=True):
        assert other.state == own.state
        assert other.tip_mm == pytest.approx(own.tip_mm, abs=0.01)


def test_a_buffer_can_be_reused_for_every_volume(volumes):
    tracker = ns.Tracker(INSERTION.setup(), robot=False)
    buffer = np.empty_like(volumes[1].voxels)
    for expected in run({t: volumes[t] for t in range(1, 10)}, robot=False):
        volume = volumes[expected.time_s]
        buffer[:] = volume.voxels
        reused = ns.Volume(buffer, volume.origin, volume.axes)
        assert np.array_equal(
            tracker.update_volume(reused, expected.time_s).tip_mm, expected.tip_mm
        )
        buffer[:] = 0
    assert len(tracker.segmentation.needle_mm)


def test_the_default_beats_the_papers_centroid(volumes):
    assert 2 * seen_errors(run(volumes)).mean() < seen_errors(run(volumes, method="paper")).mean()


def test_tissue_alone_is_never_a_needle():
    empty = SteerableInsertion(seed=1, hidden=range(99))
    assert {e.state for e in run({t: empty.volume(t) for t in range(1, 33, 2)})} == {"lost"}


def test_a_tip_beyond_the_volume_is_not_seen_at_its_face(volumes):
    cut = run({t: ns.Volume(v.voxels[:50], v.origin, v.axes) for t, v in volumes.items()})
    assert 7 <= len(seen_errors(cut)) <= 11 and seen_errors(cut).max() < 0.8


@pytest.mark.parametrize("zoom", [(0.5, 1, 1.5), (0.6, 0.6, 0.6)])
def test_other_voxel_sizes_and_grey_scales(volumes, zoom):
    def resampled(volume):
        voxels = ndimage.zoom(volume.voxels / 255, zoom, order=1)
        scale = volume.last_index / (np.array(voxels.shape[::-1]) - 1)
        return ns.Volume(voxels, volume.origin, volume.axes * scale)

    errors = seen_errors(run({t: resampled(volumes[t]) for t in range(1, 17)}))
    assert len(errors) >= 12 and errors.mean() < 0.35


@pytest.mark.parametrize("robot", [True, False])
def test_a_recording_may_start_with_the_needle_already_in(volumes, robot):
    errors = seen_errors(run({t: volumes[t] for t in range(8, 17)}, robot))
    assert len(errors) >= 7
    assert errors[0] < 1  # the first has no earlier tissue to go by
    assert errors[1:].max() < 0.5


def test_an_entry_that_is_millimetres_off_is_recovered_from(volumes):
    true = INSERTION.setup()
    entry_mm = true.entry_mm + 5 * true.bend_direction
    setup = ns.Setup(entry_mm, true.direction, true.bend_direction, true.beam_direction)
    errors = seen_errors(run(volumes, setup=setup))
    assert len(errors) >= 18 and errors.max() < 0.8


def test_a_needle_in_black_fluid():
    dim = SteerableInsertion(seed=1, tissue_level=15)
    clipped = {t: dim.volume(t) for t in range(1, 25)}
    estimates = run(
        {t: ns.Volume(np.maximum(v.voxels, 30) - 30, v.origin, v.axes) for t, v in clipped.items()}
    )
    assert lost_from(1, estimates) == list(dim.hidden)
    assert seen_errors(estimates).mean() < 0.5  # clipping eats into the end of the echo


@pytest.mark.parametrize(("robot", "noise"), [(True, 0), (True, 1), (False, 0)])
def test_a_frozen_volume_is_no_measurement(volumes, robot, noise):
    def frozen():
        last = volumes[6]
        voxels = np.random.default_rng(len(shown)).normal(last.voxels, noise)
        return ns.Volume(voxels.round().clip(0, 255).astype(np.uint8), last.origin, last.axes)

    shown = {}
    for time_s in range(1, 17):
        shown[time_s] = frozen() if 6 < time_s < 13 else volumes[time_s]
    estimates = run(shown, robot)
    assert [estimate.state for estimate in estimates[5:12]] == ["seen", "predicted", *["lost"] * 5]
    assert all(
        np.linalg.norm(miss(estimate)) < estimate.radius_95_mm for estimate in estimates[6:12]
    )
    assert estimates[-1].state == "seen" and seen_errors(estimates).max() < 0.8


def test_a_volume_sent_twice_does_not_lose_the_needle(volumes):
    estimates = run({t + late: volumes[t] for t in range(1, 9) for late in (0, 0.5)})
    assert [estimate.state for estimate in estimates[-8:]] == ["seen", "predicted"] * 4


def test_a_needle_that_moves_in_noiseless_water_is_not_frozen():
    tracker = ns.Tracker(ns.Setup((40, 40, 0), (0, 0, 1), beam_direction=(0, 1, 0)))
    voxels = np.zeros((100, 200, 200), np.uint8)
    voxels[:5, 101, 101] = 200
    tracker.update_volume(ns.Volume.from_array(voxels, 0.4), 0.0)
    assert tracker.is_repeat(ns.Volume.from_array(voxels, 0.4, origin_mm=(1, 0, 0)))
    voxels[5, 101, 101] = 200
    assert not tracker.is_repeat(ns.Volume.from_array(voxels, 0.4))


def test_a_given_tip_that_stays_put_while_the_robot_pushes_is_lost():
    tracker = ns.Tracker(ns.Setup((0, 0, 0), (0, 0, 1)))
    states = []
    for time_s, pushed in enumerate([2, 2, 2, 4, 6, 8, 10]):
        tracker.update_robot(time_s, pushed, 0)
        states.append(tracker.update_tip((0, 0, 2), time_s).state)
    assert states == ["seen"] * 3 + ["lost"] * 4


def test_the_robots_clock_offset_applies_in_python_too():
    tracker = ns.Tracker(ns.Setup((0, 0, 0), (0, 0, 1), robot_clock_offset_s=100))
    for time_s in range(5):
        tracker.update_robot(time_s, 2 * time_s, 0)
    estimate = tracker.update_tip((0, 0, 4), time_s=102)
    assert estimate.time_s == 104 and estimate.tip_mm[2] == pytest.approx(8, abs=0.3)


@pytest.mark.parametrize("robot", [True, False])
def test_with_no_entry_the_needle_is_found_by_its_advance(volumes, robot):
    setup = ns.Setup(beam_direction=INSERTION.setup().beam_direction)
    estimates = run({t: volumes[t] for t in range(5, 15)}, robot, setup)
    assert [(estimate.state, estimate.placed) for estimate in estimates[:3]] == [
        ("lost", False)
    ] * 3
    assert len(seen_errors(estimates)) >= 6 and seen_errors(estimates).max() < 0.6


def test_with_no_entry_a_needle_that_only_comes_into_view_is_not_placed(volumes):
    setup = ns.Setup(beam_direction=INSERTION.setup().beam_direction)
    assert not any(
        estimate.placed for estimate in run({t: volumes[t] for t in range(18, 24)}, setup=setup)
    )


def test_a_streak_in_the_first_volume_is_not_taken_for_a_needle_that_is_expected_elsewhere():
    voxels = np.random.default_rng(0).normal(60, 5, (60, 50, 50))
    voxels[:26, 25, 25] += 600
    volume = ns.Volume.from_array(ndimage.gaussian_filter(voxels, 1), 0.4)

    def state(entry_x_mm):
        tracker = ns.Tracker(ns.Setup((entry_x_mm, 10, 0), (0, 0, 1), beam_direction=(0, 1, 0)))
        tracker.update_robot(0, 10, 0)
        return tracker.update_volume(volume, 0).state

    assert (state(10.5), state(13.8)) == ("seen", "lost")


@pytest.mark.parametrize("dimmed", [0.35, 0.4])
def test_a_shaft_that_dims_before_its_tip_is_not_taken_to_end_there(dimmed):
    tissue = np.random.default_rng(0).normal(120, 150, (80, 50, 50))
    tissue = ndimage.gaussian_filter(tissue, 1.2)
    tracker = ns.Tracker(ns.Setup((10, 10, 0), (0, 0, 1), beam_direction=(0, 1, 0)), robot=False)
    for second, length in enumerate(range(20, 53, 8)):
        line = np.zeros(tissue.shape)
        line[:length, 25, 25] = 2000
        line[45:] *= dimmed
        echo = ndimage.gaussian_filter(line, (1.2, 1.0, 1.5))
        noise = np.random.default_rng(second).normal(0, 6, tissue.shape)
        volume = ns.Volume.from_array(np.hypot(tissue, echo) + noise, 0.4)
        estimate = tracker.update_volume(volume, second)
    assert estimate.state == "lost"
    assert estimate.tip_mm[2] == pytest.approx(0.4 * 51.5, abs=0.6)
