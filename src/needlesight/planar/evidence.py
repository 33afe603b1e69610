"""What one frame's detections say together: is there a needle, which shaft, and which tip."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from needlesight.core.result import RADIUS_95
from needlesight.planar.detector import Detection

_LEAST = 1e-12  # a probability that stands for none, so that its log is finite
_SAME_SHAFT = 0.04  # of the image: a needle's echo is no thicker
_COVERED = 0.95  # of the belief, by a tip's radius


def log_odds(probability: float) -> float:
    """The natural log odds, which are finite even at 0 and 1."""
    return math.log(max(probability, _LEAST) / max(1 - probability, _LEAST))


def probability_of(odds: float) -> float:
    """The probability that has these natural log odds."""
    return 0.5 + 0.5 * math.tanh(odds / 2)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One frame's detections, in pixels of the frame as stored.

    Attributes:
        time_s: rises from frame to frame.
        size_px: the square root of the image's area.
        detections: they exclude each other.
        empty: the probability of no needle. With the detections' own, it sums to at most 1.
        fixed: a user gave the answer, which is then the one detection, or none.
    """

    time_s: float
    size_px: float
    detections: tuple[Detection, ...] = ()
    empty: float = 1.0
    fixed: bool = False

    @classmethod
    def pooled(
        cls, time_s: float, size_px: float, views: Sequence[Sequence[Detection]]
    ) -> Evidence:
        """From the detections of each pane of a screen. At most one of them is the needle."""
        empties = [max(1 - sum(found.probability for found in view), _LEAST) for view in views]
        if len(views) == 1:
            return cls(time_s, size_px, tuple(views[0]), empties[0])
        total_odds = 1 + sum(1 / empty - 1 for empty in empties)
        detections = [
            replace(found, probability=min(found.probability / empty / total_odds, 1))
            for view, empty in zip(views, empties, strict=True)
            for found in view
        ]
        return cls(time_s, size_px, tuple(detections), 1 / total_odds)

    @classmethod
    def certain(cls, time_s: float, size_px: float, detections: tuple[Detection, ...]) -> Evidence:
        """A user's answer: one detection, or none."""
        return cls(time_s, size_px, detections, _LEAST if detections else 1.0, fixed=True)

    def reweighted(self, factors: Sequence[float]) -> Evidence:
        """With each detection's odds against no needle multiplied by its factor, of at most 1."""
        pairs = list(zip(self.detections, factors, strict=True))
        total = self.empty + sum(found.probability * factor for found, factor in pairs)
        detections = tuple(
            replace(found, probability=found.probability * factor / total)
            for found, factor in pairs
        )
        return replace(self, detections=detections, empty=self.empty / total)

    @property
    def needle_log_odds(self) -> float:
        """The log odds that there is a needle anywhere."""
        return math.log(self._needle_probability / self.empty)

    def share(self, detection: Detection) -> float:
        """The probability of this tip, given that there is a needle."""
        return max(detection.probability, _LEAST) / self._needle_probability

    def shaft_share(self, detection: Detection) -> float:
        """The probability of this shaft, wherever it ends, given that there is a needle."""
        return sum(
            self.share(other)
            for other in self.detections
            if other is detection or self._on_one_shaft(detection, other)
        )

    def tip_sd_px(self, chosen: Detection, favour: float = 1.0) -> float:
        """A round deviation whose 95% radius takes in the other likely tips too.

        `favour` is how many times likelier other frames make the chosen tip.
        """
        rivals = [other for other in self.detections if other is not chosen]
        reaches_px = [
            math.dist(other.needle.tip, chosen.needle.tip) + _round_sd(other) for other in rivals
        ]
        shares = [self.share(other) for other in rivals]
        may_leave_out = (1 - _COVERED) * (favour * self.share(chosen) + sum(shares))
        for reach_px, share in sorted(zip(reaches_px, shares, strict=True), reverse=True):
            may_leave_out -= share
            if may_leave_out < 0:
                return max(reach_px / RADIUS_95, _round_sd(chosen))
        return _round_sd(chosen)

    @cached_property
    def _needle_probability(self) -> float:
        return max(sum(found.probability for found in self.detections), _LEAST)

    def _on_one_shaft(self, first: Detection, second: Detection) -> bool:
        _, aside_px = first.needle.offset_of(second.needle.tip)
        in_line = abs(aside_px) < _SAME_SHAFT * self.size_px
        return in_line and first.needle.is_parallel(second.needle)


def _round_sd(detection: Detection) -> float:
    variance = (detection.tip_covariance[0][0] + detection.tip_covariance[1][1]) / 2
    return math.sqrt(max(variance, 0))
