"""Following a drawn needle, with a detector that sees nothing or the wrong thing."""

import math

import cv2
import numpy as np

import needlesight as ns
from needlesight.planar.following import FOLLOW_S, AnchorFollower

SIZE, RATE = 256, 10
TISSUE = cv2.GaussianBlur(
    np.random.default_rng(0).integers(20, 120, (SIZE, SIZE), np.uint8), (0, 0), 1
)


class ConstantDetector:
    def __init__(self, *detections):
        self.detections = detections
        self.calls = 0

    def detect(self, view, expected):
        self.calls += 1
        return self.detections

    def reset(self):
        pass


def truth(n):
    """It advances and sways."""
    return ns.Needle(tip=(80.0 + 4 * n, 90.0 + 2.5 * n), tail=(0.0, 50.0))


def frame(n, needle, brightness=120):
    line = np.zeros_like(TISSUE)
    if needle:
        tail, tip = np.rint([needle.tail, needle.tip]).astype(int).tolist()
        cv2.line(line, tail, tip, brightness, 2, cv2.LINE_AA)
    return ns.Frame(cv2.add(TISSUE, line), n / RATE)


def locator(detector):
    return ns.Locator(probe="top", region=(0, 0, SIZE, SIZE), detector=detector)


def locate(frames, anchors, *detections, causal=False):
    return list(locator(ConstantDetector(*detections)).locate(frames, anchors, causal))


def test_a_drawn_needle_is_followed_both_ways_and_stays_doubtful():
    frames = [frame(n, truth(n) if 3 <= n < 22 else None) for n in range(26)]
    results = locate(frames, {12: truth(12)})
    assert [n for n, result in enumerate(results) if result.present] == list(range(3, 22))
    assert max(math.dist(results[n].tip, truth(n).tip) for n in range(3, 22)) < 4
    assert [n for n, result in enumerate(results) if result.present and not result.doubtful] == [12]
    assert [n for n, result in enumerate(results) if result.checked] == [12]


def test_it_overrules_a_detector_that_is_sure_of_another_line():
    fascia = ns.Detection(((0.0, 220.0), (200.0, 220.0)), np.eye(2), 0.999)
    results = locate([frame(n, truth(n)) for n in range(15)], {7: truth(7)}, fascia)
    assert max(math.dist(result.tip, truth(n).tip) for n, result in enumerate(results)) < 4


def test_a_detector_that_agrees_keeps_its_own_sure_answer():
    agreeing = ns.Detection((truth(0).tail, truth(0).tip), np.eye(2), 0.999)
    drawn = ns.Needle((82.0, 91.0), truth(0).tail)
    results = locate([frame(n, truth(0)) for n in range(5)], {0: drawn}, agreeing)
    assert [(result.tip, result.doubtful) for result in results[1:]] == [(truth(0).tip, False)] * 4


def test_a_line_drawn_on_nothing_is_not_followed():
    results = locate(
        [frame(n, None) for n in range(7)], {3: ns.Needle((200.0, 140.0), (0.0, 50.0))}
    )
    assert [result.present for result in results] == [n == 3 for n in range(7)]


def test_a_needle_that_is_pulled_out_is_not_followed_onto_a_stub_of_tissue():
    stub = ns.Needle(truth(20).behind_tip(105), truth(20).tail)
    frames = [frame(n, truth(20) if n < 3 else stub) for n in range(5)]
    anchor, *later = locator(ConstantDetector()).observe(frames)
    follower = AnchorFollower(anchor, truth(20), ns.TrackerSettings())
    assert [follower.step(each) is not None for each in later] == [True, True, False, False]


def test_an_empty_frame_ends_a_line_where_it_turns_to_tissue():
    frames = [frame(n, truth(0), 120 if 5 <= n < 10 else 80) for n in range(15)]
    assert all(result.present for result in locate(frames, {7: truth(0)}))
    results = locate(frames, {0: None, 7: truth(0), 14: None})
    assert [n for n, result in enumerate(results) if result.present] == [5, 6, 7, 8, 9]


def test_following_is_bounded_and_causally_goes_only_forwards():
    count = round(FOLLOW_S * RATE) + 10
    results = locate([frame(n, truth(0)) for n in range(count)], {2: truth(0)}, causal=True)
    assert [results[n].state for n in (1, 2, 30, count - 1)] == ["none", "seen", "seen", "none"]


def test_a_cache_spares_the_detector_until_the_view_changes():
    detector = ConstantDetector()
    cache = {}
    frames = [frame(n, None) for n in range(3)]
    for options, calls in (({}, 3), ({"spacing_mm": 0.1}, 3), ({"probe": "bottom"}, 6)):
        again = ns.Locator(
            **{"probe": "top"} | options, region=(0, 0, SIZE, SIZE), detector=detector
        )
        again.remember(cache)
        list(again.locate(frames))
        assert detector.calls == calls
