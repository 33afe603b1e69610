"""How far a tip has travelled, and in how many passes. Points are complex millimetres, x + iy."""

import cmath
import math
from dataclasses import dataclass

from needlesight.metrics.tip_samples import Sample, Tip

JITTER_MM = 2.0  # a tip that turns back by less has not moved: its place is no surer than that
PULL_BACK_MM = 5.0  # the least pull, and push after it, for a new pass; a probing jab is less
JUMP_MM = 3.0  # between two medians in a row: more than a steady push at the slowest frame rates
STEADY_MM_S = 25.0  # a hand pushes more slowly; a tip that hops between echoes goes faster
REDIRECTION_DEG = 5.0  # the least turn between passes: twice what a shaft's angle wavers by


def advance_mm(before: Tip, after: Tip) -> float:
    """How far the tip has gone along its shaft: negative where it was pulled back."""
    along = (before.direction + after.direction) / 2
    return ((after.mm - before.mm) * along.conjugate()).real


class FalseTipDetector:
    """Spots doubtful tips that jump and then rest, as on fascia or the needle's old track."""

    def __init__(self) -> None:
        self._before: complex | None = None
        self._landed: complex | None = None

    def __call__(self, tip: Tip) -> bool:
        """Give every median in order. True for one that should not count as a move."""
        jumped = self._before is not None and abs(tip.mm - self._before) > JUMP_MM
        self._before = tip.mm
        if jumped:
            self._landed = tip.mm
        if tip.sure or (self._landed is not None and abs(tip.mm - self._landed) > JITTER_MM):
            self._landed = None
        return self._landed is not None


class PathLength:
    """Sums straight strokes. Each ends at its furthest point, once the tip is `JITTER_MM` back."""

    def __init__(self) -> None:
        self._ended_mm = 0.0
        self._now = self._furthest = 0j  # from the stroke's start

    def add(self, step: complex) -> None:
        """Move the tip by this many millimetres."""
        self._now += step
        if abs(self._now) >= abs(self._furthest):
            self._furthest = self._now
        elif abs(self._now - self._furthest) > JITTER_MM:
            self._ended_mm += abs(self._furthest)
            self._now = self._furthest = self._now - self._furthest

    @property
    def mm(self) -> float:
        """The length so far."""
        last_mm = abs(self._furthest)
        return self._ended_mm + (last_mm if last_mm > JITTER_MM else 0.0)


@dataclass
class Pass:
    """One advance.

    Attributes:
        start: its first frame.
        direction: the needle's at its deepest, where most of the shaft shows.
        sure: whether its deepest tip is.
        steady_mm: how much of it was made no faster than `STEADY_MM_S`.
    """

    start: Sample
    direction: complex
    sure: bool = False
    steady_mm: float = 0.0

    def deepen(self, tip: Tip, advance_mm: float, steady: bool) -> None:
        """Follow the tip further in."""
        self.direction = tip.direction
        self.sure = tip.sure
        if steady:
            self.steady_mm += advance_mm

    @property
    def is_plausible(self) -> bool:
        """False for a doubtful tip that only hopped to fascia or an old track, or lay there."""
        return self.sure or self.steady_mm >= JITTER_MM

    def redirects(self, earlier: Pass) -> bool:
        """Whether this pass was aimed differently from the earlier one."""
        return math.degrees(abs(cmath.phase(self.direction / earlier.direction))) >= REDIRECTION_DEG


class PassCounter:
    """Splits the needle's movement along its shaft into passes."""

    def __init__(self) -> None:
        self._passes: list[Pass] = []
        self._turn: Pass | None = None  # that would start at the furthest point of a pull
        self._from_turn_mm = 0.0  # from the pass's deepest point, or in a pull from `_turn`

    @property
    def passes(self) -> list[Pass]:
        """The plausible ones, or else the first: a needle that is in view has been put in."""
        return [each for each in self._passes if each.is_plausible] or self._passes[:1]

    @property
    def pulled_back(self) -> bool:
        """Whether the last pass has ended, and the needle has not started in again."""
        return self._turn is not None and self._from_turn_mm < JITTER_MM

    def begin(self, sample: Sample, tip: Tip) -> None:
        """Start a new pass at this frame."""
        self._start(Pass(sample, tip.direction, tip.sure))

    def add(self, sample: Sample, tip: Tip, advance_mm: float, steady: bool) -> None:
        """Follow a move along the shaft, which is negative for a pull."""
        self._from_turn_mm += advance_mm
        if self._turn is None:
            if self._from_turn_mm >= 0:  # deeper than before
                self._passes[-1].deepen(tip, self._from_turn_mm, steady)
                self._from_turn_mm = 0.0
            elif self._from_turn_mm <= -PULL_BACK_MM:
                self._turn_at(sample, tip)
        elif self._from_turn_mm <= 0:  # still being pulled
            self._turn_at(sample, tip)
        else:
            self._turn.deepen(tip, advance_mm, steady)
            if self._from_turn_mm >= PULL_BACK_MM:
                self._start(self._turn)

    def _start(self, new: Pass) -> None:
        self._passes.append(new)
        self._turn = None
        self._from_turn_mm = 0.0

    def _turn_at(self, sample: Sample, tip: Tip) -> None:
        self._turn = Pass(sample, tip.direction)
        self._from_turn_mm = 0.0
