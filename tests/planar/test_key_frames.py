"""Searching a followed needle's strip alone must not change the answer."""

import math

import pytest

import needlesight as ns
from needlesight.planar.line_detector import LineDetector
from needlesight.planar.model_file import ModelFile
from needlesight.sim.echo import Echo


class Counting(LineDetector):
    full_searches = 0

    def candidates(self, shown, known):
        self.full_searches += 1
        return super().candidates(shown, known)


@pytest.fixture(scope="module")
def film():
    """Four seconds of a slow push."""
    insertion = ns.Insertion(25, frames=400, frames_per_second=30)
    scanner = ns.SimulatedScanner(insertion, echo=Echo(diffuse=0.3, track=0))
    return [scanner.acquire() for _ in range(200)][80:]


def tips(detector, frames):
    locator = ns.Locator(probe="top", detector=detector)
    return [
        result.tip if result.state == "seen" else None for result in map(locator.update, frames)
    ]


def test_most_frames_need_no_full_search_and_give_the_same_tip(film):
    quick, full = Counting(ModelFile(None, 1)), Counting(ModelFile(None, 1), key_frame_every_s=0)
    apart_px = list(map(math.dist, tips(quick, film[:60]), tips(full, film[:60]), strict=True))
    assert max(apart_px) < 4
    assert quick.full_searches < 20 and full.full_searches >= 60


@pytest.mark.parametrize("empty", [30, 31, 32])
def test_empty_frames_are_seldom_searched_and_a_needle_that_appears_is_found_at_once(film, empty):
    insertion = ns.Insertion(25, frames=400, frames_per_second=30)
    scanner = ns.SimulatedScanner(insertion, echo=Echo(diffuse=0, specular=0, reverberation=0))
    detector = Counting(ModelFile(None, 1))
    detector.detect(ns.View(scanner.acquire().pixels, 0), None)
    detector.full_searches = 1  # a first frame is searched several times, as a still is
    for n in range(1, empty):
        detector.detect(ns.View(scanner.acquire().pixels, n / 30), None)
    assert detector.full_searches < empty / 2
    assert detector.detect(ns.View(film[-1].pixels, empty / 30), None)[0].probability > 0.9


@pytest.mark.parametrize("after", [3, 4, 5])
def test_a_jab_between_key_frames_is_followed_at_once(film, after):
    detector = LineDetector(ModelFile(None, 1))
    expected = None
    for n, frame in enumerate([*film[:after], film[-1]]):
        expected = detector.detect(ns.View(frame.pixels, n / 30), expected)[0].needle
    (alone,) = tips(detector, film[-1:])
    assert math.dist(expected.tip, alone) < 5
