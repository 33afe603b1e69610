"""What earlier frames say about this one.

A network's mistakes repeat from frame to frame, so agreement with the past is weak evidence. Motion along the
shaft is strong evidence: fascia does not lengthen, and of a needle's two ends only the tip advances.
"""

import math
from dataclasses import dataclass

import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping
from needlesight.core.needle import Needle
from needlesight.core.result import State
from needlesight.planar.decoding import Candidates, Detection, decode

SURE = 0.6  # the confidence at which a tip is claimed
_COAST_S, _COAST_FRAMES = 0.5, 8
_BOOST_STILL, _BOOST_MOVING = 6.0, 40.0
_TRAVEL = 12.0  # network pixels along the shaft that make a track a moving one


@dataclass(frozen=True)
class Verdict:
    """In the network's pixels."""

    state: State
    probability: float
    needle: Needle | None = None
    tip_sd: float = 0.0
    confidence: float = 0.0


@dataclass
class _Track:
    needle: Needle  # in pixels of the normal frame, which stay put when the steer or the region changes
    support: float  # a running mean of the network's own belief in this shaft
    time_s: float | None
    tip_sd: float
    speed: float = 0.0  # along the shaft, a frame
    advance: float = 0.0  # in all, and its extremes
    least: float = 0.0
    most: float = 0.0
    claimed: int = 0
    unseen: int = 0


class Memory:
    def __init__(self) -> None:
        self._track: _Track | None = None

    def known_line(self, to_normal: Mapping) -> Needle | None:
        return to_normal.inverse.needle(self._track.needle) if self._track else None

    def judge(self, candidates: Candidates, barred: np.ndarray, to_normal: Mapping, time_s: float | None) -> Verdict:
        """`barred` marks lines that are known not to be the needle."""
        track, before = self._track, self.known_line(to_normal)
        # A shaft that runs to the image's edge has its tip somewhere beyond it.
        centred = candidates.tips - complex(model.SIZE - 1, model.SIZE - 1) / 2
        at_edge = np.maximum(np.abs(centred.real), np.abs(centred.imag)) > model.SIZE / 2 - 3
        prior = np.where(barred | at_edge, -40.0, 0.0)
        if track and before:
            prior = prior + _prior(track, before, candidates)
        found = decode(candidates, prior)
        step = _step(before, found.needle) if before else None
        sure = found.confidence >= SURE
        if track and step is not None and found.confidence > 0.25:
            _continue(track, found, step, to_normal, time_s, sure)
        elif found.confidence > (SURE if track and track.claimed else 0.1):
            self._track = _Track(to_normal.needle(found.needle), found.on_line, time_s, found.tip_sd, claimed=int(sure))
        elif track:
            track.support *= 0.85
            track.unseen += 1
        if sure:
            return Verdict("seen", found.probability, found.needle, found.tip_sd, found.confidence)
        return self._coast(found, to_normal, time_s)

    def _coast(self, found: Detection, to_normal: Mapping, time_s: float | None) -> Verdict:
        track, last = self._track, self.known_line(to_normal)
        if track and last and track.unseen:
            waited = 0.0 if time_s is None or track.time_s is None else time_s - track.time_s
            expired = track.unseen > _COAST_FRAMES * (1 if time_s is None else 4) or not 0 <= waited <= _COAST_S
            ahead = track.speed * min(track.unseen, 3)
            withdrawn = last.length + 2 * min(ahead, 0) < 4 * model.STEP
            if withdrawn or (expired and track.support < 0.05):
                self._track = None
            elif not expired and track.claimed >= 3:
                needle = Needle(last.behind_tip(-ahead), last.tail)
                tip_sd = math.hypot(track.tip_sd, (1 + abs(track.speed) / 2) * math.sqrt(track.unseen) * 1.5)
                return Verdict("predicted", max(found.probability, 0.5 + 0.4 * track.support), needle, tip_sd)
        return Verdict("none", found.probability)


def _prior(track: _Track, before: Needle, candidates: Candidates) -> np.ndarray:
    """Log odds in favour of each station: much for the last tip's place, and some for a jab along the same shaft."""
    direction = complex(*before.direction)
    offset = (candidates.tips - complex(*before.tip)) / direction
    turn = np.angle(candidates.directions / direction)
    on_shaft = np.exp(-0.5 * ((offset.imag / (5 + 0.08 * np.abs(offset.real))) ** 2 + (turn / 0.15) ** 2))
    near = np.exp(-0.5 * ((offset.real - track.speed) / (6 + track.unseen + abs(track.speed))) ** 2)
    moving = min((track.most - track.least) / _TRAVEL, 1)
    boost = (_BOOST_STILL + moving * (_BOOST_MOVING - _BOOST_STILL)) * track.support
    elsewhere = 1 - 0.9 * track.support * (track.claimed > 0)
    return np.log(elsewhere + boost * on_shaft * (near + 0.04))


def _step(before: Needle, now: Needle) -> float | None:
    """How far the tip has advanced, or None if this is another shaft."""
    direction = complex(*before.direction)
    offset = (complex(*now.tip) - complex(*before.tip)) / direction
    same = abs(offset.imag) < 10 + 0.15 * abs(offset.real) and (complex(*now.direction) / direction).real > 0.95
    return offset.real if same else None


def _continue(
    track: _Track, found: Detection, step: float, to_normal: Mapping, time_s: float | None, sure: bool
) -> None:
    track.support += 0.3 * (found.on_line - track.support)
    if not sure and track.claimed:
        track.unseen += 1
        return
    # A tip that hops between two echoes has not travelled, so long steps count for little.
    steady = min(max(step / (track.unseen + 1), -5), 5)
    track.speed += 0.5 * (steady - track.speed)
    track.advance += steady
    track.least, track.most = min(track.least, track.advance), max(track.most, track.advance)
    track.needle, track.tip_sd, track.time_s = to_normal.needle(found.needle), found.tip_sd, time_s
    track.claimed, track.unseen = track.claimed + sure, 0
