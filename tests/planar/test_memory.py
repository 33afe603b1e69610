import math

import cv2
import pytest

import needlesight as ns


@pytest.fixture(scope="module")
def clip(scan):
    return scan(angle_deg=25, frames=60)


def warmed(clip, upto):
    locator = ns.Locator()
    for frame, _ in clip[:upto]:
        locator.update(frame.pixels, frame.time_s)
    return locator


def test_a_fade_is_bridged_and_then_the_needle_is_dropped(clip):
    locator, empty = warmed(clip, 30), clip[0][0].pixels
    results = [locator.update(empty, frame.time_s) for frame, _ in clip[30:45]]
    assert [result.state for result in results[:5] + results[9:]] == ["predicted"] * 5 + ["none"] * 6
    assert math.dist(results[0].tip, clip[29][1].tip) < 15 and results[4].tip_sd_px > results[0].tip_sd_px


def test_a_withdrawn_needle_is_dropped_at_once(clip):
    locator = ns.Locator()
    states = [locator.update(frame.pixels).state for frame, _ in clip[30::-1]]
    assert states[0] == "seen" and states[-2:] == ["none"] * 2


def test_a_jab_is_followed_without_lag(clip):
    frame, truth = clip[38]
    assert math.dist(warmed(clip, 18).update(frame.pixels, clip[18][0].time_s).tip, truth.tip) < 5


def test_another_frame_size_starts_afresh(clip):
    assert warmed(clip, 30).update(cv2.resize(clip[0][0].pixels, (500, 400)), 2.0).state == "none"


def test_stills_have_no_memory(clip):
    locator = ns.Locator(stills=True)
    assert [locator.update(clip[n][0].pixels).state for n in (27, 28, 29, 30, 0)] == ["seen"] * 4 + ["none"]
