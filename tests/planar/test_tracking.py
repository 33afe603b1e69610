"""The tracker and the smoother alone, on detections from a script."""

import itertools
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import needlesight as ns

SIZE = 400
PIXELS = np.zeros((SIZE, SIZE), np.uint8)
RATES = pytest.mark.parametrize("rate", [10, 60])


def at(x, probability=0.999, y=100.0, tip_in_view=True):
    """A level needle from the left."""
    return ns.Detection(((0.0, y), (x, y)), np.eye(2), probability, tip_in_view)


class Scripted:
    """`script` gives the detections at a time."""

    def __init__(self, script):
        self.script = script

    def detect(self, view, expected):
        return self.script(view.time_s + 1e-6)

    def reset(self):
        pass


def locator(script, **options):
    return ns.Locator(probe="top", region=(0, 0, SIZE, SIZE), detector=Scripted(script), **options)


def film(seconds, rate):
    return (ns.Frame(PIXELS, n / rate) for n in range(round(seconds * rate)))


def run(script, seconds, rate=30, anchors=None, causal=False, **options):
    return list(locator(script, **options).locate(film(seconds, rate), anchors, causal))


def states(results, start_s=0.0, end_s=math.inf):
    return {result.state for result in results if start_s <= result.time_s < end_s}


@RATES
def test_later_frames_settle_an_early_doubt(rate):
    def script(t):
        return [at(60 + 40 * t, 0.5 if t < 1 else 0.99)]

    assert states(run(script, 2, rate)) == {"seen"}
    live = run(script, 2, rate, causal=True)
    assert states(live, 0, 1) == {"none"} and states(live, 1.5) == {"seen"}


@RATES
@pytest.mark.parametrize("causal", [False, True])
def test_the_same_evidence_is_a_needle_only_if_it_moves_like_one(rate, causal):
    def moving(dx, dy):
        return run(lambda t: [at(100 + dx * t, 0.85, 100 + dy * t)], 3, rate, causal=causal)

    assert states(moving(40, 0), 2) == {"seen"}
    assert states(moving(0, 0), 0.01) == states(moving(30, 40), 0.01) == {"none"}


@RATES
def test_a_line_that_never_moves_needs_more_than_its_best_moments(rate):
    def beating(t):
        return [at(200, 0.97 if t % 1 > 0.5 else 0.5)]

    def dimming(t):
        return [at(200, 0.97 if t < 2.5 else 0.5)]

    assert states(run(beating, 6, rate)) == {"none"}
    assert states(run(dimming, 10, rate)) == {"seen"}
    anchors = {rate: ns.Needle((200, 100), (0, 100))}
    assert states(run(beating, 6, rate, anchors), 1, 3) == {"seen"}


@RATES
def test_a_moving_needle_is_followed_beside_a_parked_one_that_is_as_likely(rate):
    results = run(lambda t: [at(200, 0.55, y=250), at(60 + 80 * t, 0.44)], 2, rate)
    assert {result.tip and result.tip[1] for result in results} == {100}


@RATES
def test_a_fade_is_bridged_only_if_the_needle_comes_back(rate):
    def fading(until_s):
        return lambda t: [] if 1 < t < until_s else [at(60 + 40 * t)]

    bridged = [result for result in run(fading(1.5), 3, rate) if 1 <= result.time_s < 1.5]
    assert {(result.state, result.doubtful, result.shaft_seen) for result in bridged} == {
        ("predicted", True, False)
    }
    assert [result.tip[0] for result in bridged] == pytest.approx(
        [60 + 40 * r.time_s for r in bridged], abs=0.01
    )
    assert states(run(fading(9), 3, rate), 1) == {"none"}
    live = run(fading(9), 3, rate, causal=True)
    assert states(live, 1, 1.2) == {"predicted"} and states(live, 1.5) == {"none"}


@RATES
def test_a_recording_that_ends_just_after_the_needle_has_gone_claims_no_trace_of_it(rate):
    results = run(lambda t: [at(60 + 40 * t, 0.999 if t < 2 else 0.12)], 2.3, rate)
    assert states(results, 0, 2) == {"seen"} and states(results, 2) == {"none"}


@RATES
def test_a_needle_on_its_way_out_is_not_predicted(rate):
    live = run(lambda t: [at(220 - 200 * t)] if t < 1.05 else [], 2, rate, causal=True)
    assert states(live, 0, 1) == {"seen"} and states(live, 1.05) == {"none"}


@RATES
def test_a_jab_stays_sharp(rate):
    def tip(t):
        return 200 if 1 < t < 1.4 else 100

    results = run(lambda t: [at(tip(t))], 2, rate)
    assert [result.tip[0] for result in results] == [
        tip(result.time_s + 1e-6) for result in results
    ]


@RATES
def test_a_brief_preference_for_the_old_track_is_no_jump_but_is_doubt(rate):
    def script(t):
        return [at(200, 0.7), at(100, 0.299)] if 1 < t < 1.4 else [at(100), at(200, 0.0005)]

    results = run(script, 3, rate)
    assert {result.tip[0] for result in results} == {100}
    assert all(result.doubtful == (1 <= result.time_s < 1.4) for result in results)


@RATES
@pytest.mark.parametrize("causal", [False, True])
def test_the_line_that_a_needle_leaves_is_no_needle_but_a_plain_jab_into_it_is(rate, causal):
    def after_pull(probability):
        def script(t):
            return [at(250 - 100 * t) if t < 2 else at(250, probability)]

        return run(script, 4, rate, causal=causal)

    assert states(after_pull(0.85), 2.6) == {"none"}
    assert {result.tip for result in after_pull(0.999) if result.time_s > 2.2} == {(250, 100)}


@RATES
def test_a_faint_needle_is_followed_back_in_along_its_own_line(rate):
    results = run(lambda t: [at(50 + 100 * abs(t - 2), 0.999 if t < 2 else 0.85)], 4, rate)
    assert states(results) == {"seen"}
    assert not any(result.doubtful for result in results)


@RATES
def test_a_brief_look_alike_is_never_claimed(rate):
    def script(t):
        return [at(100, 0.9)] if 1 < t < 1.15 else []

    assert states(run(script, 2, rate)) == states(run(script, 2, rate, causal=True)) == {"none"}


def test_two_likely_tips_give_the_better_with_a_radius_that_covers_the_other():
    (result,) = run(lambda _: [at(100, 0.5), at(180, 0.45)], 1, 1)
    assert (result.tip, result.doubtful, result.shaft_seen) == ((100, 100), True, True)
    assert result.probability == pytest.approx(0.95) and 2.45 * result.tip_sd_px > 80


def test_a_wide_deviation_is_doubt_in_millimetres_too():
    wide = [ns.Detection(((0, 100), (100, 100)), 16 * np.eye(2), 0.9999)]
    assert [run(lambda _: wide, 1, 1, spacing_mm=mm)[0].doubtful for mm in (0.1, 0.5)] == [
        False,
        True,
    ]


def test_a_shaft_that_runs_out_of_the_image_is_brightened_and_has_no_tip():
    result = run(lambda _: [at(399, tip_in_view=False)], 1)[-1]
    assert (result.present, result.shaft_seen) == (False, True)
    assert ns.enhance(PIXELS + 100, result)[100, 200] == 150


@RATES
@pytest.mark.parametrize("causal", [False, True])
def test_a_needle_that_slides_out_of_the_plane_is_a_shaft_until_its_end_moves(rate, causal):
    def script(t):
        end = at(200 if t < 3 else 260)
        return [replace(end, off_plane=0.95 if 1 < t < 2 else 0.02)]

    results = run(script, 4, rate, causal=causal)
    assert states(results, 0, 1) == states(results, 3.2) == {"seen"}
    assert states(results, 1.6, 3) == {"none"}
    assert all(result.shaft_seen for result in results if result.time_s < 2.9)


@RATES
@pytest.mark.parametrize("causal", [False, True])
def test_a_tip_is_doubtful_while_the_needle_may_be_leaving_the_plane(rate, causal):
    def script(t):
        return [replace(at(100 + 60 * t, 0.999), off_plane=0.3 if t > 2 else 0.02)]

    results = run(script, 4, rate, causal=causal)
    assert states(results, 0.5) == {"seen"}
    assert not any(result.doubtful for result in results if 1.5 < result.time_s < 2)
    assert all(result.doubtful for result in results if result.time_s > 3)


def test_an_anchor_fixes_its_frame_and_proves_its_track():
    def script(_):
        return [at(100, 0.4), at(300, 0.35, y=250)]

    assert states(run(script, 1)) == {"none"}
    results = run(script, 1, anchors={15: ns.Needle(tip=(301, 250), tail=(0, 250))})
    assert [result.tip for result in results] == [(300, 250)] * 15 + [(301, 250)] + [
        (300, 250)
    ] * 14
    assert [result.checked for result in results[14:17]] == [False, True, False]
    assert not results[15].doubtful and results[14].doubtful
    assert not run(lambda _: [at(100)], 1, anchors={15: None})[15].present


def test_another_frame_size_starts_afresh():
    follower = ns.Locator(probe="top", detector=Scripted(lambda t: [at(100)] if t < 0.99 else []))
    assert [follower.update(frame).state for frame in film(1.07, 30)][-2:] == ["predicted"] * 2
    assert follower.update(PIXELS[:300], 1.1).state == "none"


def test_memory_does_not_grow_with_the_recording():
    results = locator(lambda _: [at(100)], tracking=ns.TrackerSettings(lookahead_s=1)).locate(
        film(60, 30)
    )
    tracemalloc.start()
    peaks = []
    for count in (300, 1200):
        assert all(result.present for result in itertools.islice(results, count))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


detections = st.lists(
    st.builds(at, st.floats(5, 395), st.floats(0, 0.33), st.floats(5, 395)), max_size=3
)


@given(st.lists(detections, min_size=1, max_size=25), st.sampled_from([0.2, 20.0]))
def test_every_frame_gets_one_consistent_result(script, lookahead_s):
    options = {"tracking": ns.TrackerSettings(lookahead_s=lookahead_s, parked_probability=0.3)}
    seconds, detect = len(script) / 10, lambda t: script[int(t * 10)]
    live = locator(detect, **options)
    assert run(detect, seconds, 10, causal=True, **options) == [
        live.update(frame) for frame in film(seconds, 10)
    ]
    for n, result in zip(range(len(script)), run(detect, seconds, 10, **options), strict=True):
        assert result.time_s == n / 10 and 0 <= result.probability <= 1
        assert result.state != "seen" or result.tip in [found.needle.tip for found in script[n]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: ns.TrackerSettings(still_probability=1),
        lambda: ns.Detection(((1, 1), (1, 1)), np.eye(2), 0.5),
        lambda: ns.Detection(((0, 0), (1, 1)), np.eye(2), 1.5),
        lambda: ns.Locator(model="a.onnx", detector=Scripted(None)),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ns.InputError):
        call()


def test_frames_that_are_far_apart_in_one_push_are_one_track():
    assert states(run(lambda t: [at(20 + 1100 * t, 0.9)], 0.33, 15)) == {"seen"}
