"""What earlier frames say about this one.

A network's mistakes repeat from frame to frame, so agreement with the past proves little. Motion along the
shaft is strong evidence: fascia does not lengthen, and of a needle's two ends only the tip advances.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping
from needlesight.core.needle import Needle
from needlesight.core.result import State
from needlesight.planar.decoding import Candidates, Detection, decode
from needlesight.planar.novelty import Novelty

SURE = 0.5  # the confidence at which a tip is claimed
_SURE_AT_ONCE = 0.8  # without a second frame; in a stream, a look-alike has many chances to pass
_CONVINCING = 0.95  # the network's own belief that proves a needle which has not moved
_TRAVEL = 14.0  # network pixels along the shaft that prove one which has
_COAST_S, _COAST_FRAMES = 0.5, 8
_BOOST, _JAB = 20.0, 0.15


@dataclass(frozen=True)
class Verdict:
    """In the network's pixels."""

    state: State
    probability: float
    needle: Needle | None = None
    tip_sd: float = 0.0
    confidence: float = 0.0
    shaft: Needle | None = None  # where a shaft is plain though its tip is not
    runs_out: bool = False  # because it leaves the image


@dataclass
class _Track:
    needle: Needle  # in pixels of the normal frame, which stay put when the steer or the region changes
    support: float  # a running mean of the network's own belief in this shaft
    time_s: float | None
    tip_sd: float
    speed: float = 0.0  # along the shaft, a frame
    advance: float = 0.0  # in all
    frames: int = 1
    unseen: int = 0
    proven: bool = False

    def extend(self, found: Detection, step: float, to_normal: Mapping, time_s: float | None) -> None:
        # A tip that hops between two echoes has not travelled, so long steps count for nothing.
        steady = step / (self.unseen + 1) if abs(step) < 12 * (self.unseen + 1) else 0.0
        self.speed += 0.5 * (steady - self.speed)
        self.advance += steady
        self.needle, self.tip_sd, self.time_s = to_normal.needle(found.needle), found.tip_sd, time_s
        self.frames, self.unseen = self.frames + 1, 0
        moved = abs(self.advance) > _TRAVEL and self.support > 0.6
        self.proven |= self.frames >= 3 and (moved or self.support > _CONVINCING)


class Memory:
    """Only a proven track has any say in later frames."""

    def __init__(self) -> None:
        self.novelty = Novelty()
        self._track: _Track | None = None
        self._confidence: float | None = None  # in the frame before

    @property
    def blank(self) -> bool:
        return self._confidence is None

    def known_line(self, to_normal: Mapping) -> Needle | None:
        return to_normal.inverse.needle(self._track.needle) if self._track and self._track.proven else None

    def judge(self, candidates: Candidates, barred: np.ndarray, to_normal: Mapping, time_s: float | None) -> Verdict:
        """`barred` marks lines that are known not to be the needle."""
        prior, track = np.where(barred, -40.0, 0.0), self._track
        before = to_normal.inverse.needle(track.needle) if track else None
        if track and before and track.proven:
            prior = prior + _prior(track, before, candidates)
        found = decode(candidates, prior)
        if _at_edge(found.needle):
            # The shaft runs out of the image, so its tip is somewhere beyond: not here, nor where it last was.
            if found.confidence > SURE:
                self._confidence = 0.0
                return Verdict("none", found.probability, shaft=found.needle, runs_out=True)
            found = replace(found, confidence=0.0)
        step = _step(before, found.needle) if before else None
        proven = track is not None and track.proven
        expected = self._confidence is None or (step is not None and (proven or self._confidence >= SURE))
        sure = found.confidence >= (SURE if expected else _SURE_AT_ONCE)
        self._confidence = found.confidence
        if track:
            track.support += 0.3 * ((0 if step is None else found.on_line) - track.support)
        if track and step is not None and found.confidence > (SURE if proven else 0.3):
            track.extend(found, step, to_normal, time_s)
        elif sure or (found.confidence > 0.3 and not proven):
            self._track = _Track(to_normal.needle(found.needle), found.on_line, time_s, found.tip_sd)
        elif track:
            track.unseen += 1
        if sure:
            return Verdict("seen", found.probability, found.needle, found.tip_sd, found.confidence)
        return self._coast(found, to_normal, time_s)

    def _coast(self, found: Detection, to_normal: Mapping, time_s: float | None) -> Verdict:
        track, last = self._track, self.known_line(to_normal)
        if track and last:
            waited = 0.0 if time_s is None or track.time_s is None else time_s - track.time_s
            expired = track.unseen > _COAST_FRAMES * (1 if time_s is None else 4) or not 0 <= waited <= _COAST_S
            ahead = track.speed * min(track.unseen, 3)
            withdrawn = last.length + 2 * min(ahead, 0) < 4 * model.STEP
            if withdrawn or (expired and track.support < 0.05):
                self._track = None
            elif not expired:
                needle = Needle(last.behind_tip(-ahead), last.tail)
                tip_sd = math.hypot(track.tip_sd, (2 + abs(track.speed)) * track.unseen**0.75)
                return Verdict("predicted", max(found.probability, 0.5 + 0.4 * track.support), needle, tip_sd)
        return Verdict("none", found.probability, shaft=found.needle if found.on_line > _SURE_AT_ONCE else None)


def tip_along(shaft: Needle, candidates: Candidates, probability: float) -> Verdict | None:
    """The tip that another view shows at or past the end of a known shaft, if it is sure of one."""
    found = decode(candidates)
    step = _step(shaft, found.needle)
    if step is None or step < -_TRAVEL or found.confidence < _SURE_AT_ONCE or _at_edge(found.needle):
        return None
    return Verdict("seen", probability, found.needle, found.tip_sd, found.confidence)


def _at_edge(needle: Needle) -> bool:
    return model.inset(needle.tip) < 3.5


def _prior(track: _Track, before: Needle, candidates: Candidates) -> np.ndarray:
    """Log odds in favour of each station: much for the last tip's place, and some for a jab along the same shaft."""
    direction = complex(*before.direction)
    offset = (candidates.tips - complex(*before.tip)) / direction
    turn = np.angle(candidates.directions / direction)
    on_shaft = np.exp(-0.5 * ((offset.imag / (5 + 0.08 * np.abs(offset.real))) ** 2 + (turn / 0.15) ** 2))
    near = np.exp(-0.5 * ((offset.real - track.speed) / (8 + track.unseen + abs(track.speed))) ** 2)
    return np.log(1 - 0.7 * track.support + _BOOST * track.support * on_shaft * (near + _JAB))


def _step(before: Needle, now: Needle) -> float | None:
    """How far the tip has advanced, or None if this is another shaft."""
    direction = complex(*before.direction)
    offset = (complex(*now.tip) - complex(*before.tip)) / direction
    same = abs(offset.imag) < 10 + 0.15 * abs(offset.real) and (complex(*now.direction) / direction).real > 0.95
    return offset.real if same else None
