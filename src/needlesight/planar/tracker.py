"""The likeliest histories of the needle: the forward pass of the Viterbi algorithm.

In each frame the needle is at one of the detections, or is followed but does not show, or is
absent. Each of these states keeps the best history that ends in it. The live answer is the best of
them, and `smoothing` traces back.
"""

import math
from dataclasses import dataclass

from needlesight.core.needle import Needle
from needlesight.planar.detector import Detection
from needlesight.planar.evidence import Evidence, log_odds
from needlesight.planar.old_track import OldTrack
from needlesight.planar.track import Track
from needlesight.planar.tracker_settings import TrackerSettings

_MOST_FADED = 4  # histories kept in which the needle does not show; more are near copies of these


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The best history that ends in one state.

    Attributes:
        score: its log likelihood, up to a constant.
        parent: the index of its hypothesis in the frame before.
        track: None where the needle is absent.
        detection: None where the needle is absent, or does not show in this frame.
        continues: whether the parent is on the same track.
    """

    score: float
    parent: int = 0
    track: Track | None = None
    detection: Detection | None = None
    continues: bool = False


class Tracker:
    """Give it each frame's evidence in order. `hypotheses` are the last frame's, the best first."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self.hypotheses = [Hypothesis(0.0)]
        self._time_s: float | None = None
        self._old_track = OldTrack(settings)

    @property
    def followed(self) -> Needle | None:
        """Where the likeliest track was last seen."""
        track = self.hypotheses[0].track
        return track.last.needle if track else None

    def update(self, evidence: Evidence) -> Evidence:
        """Take in a later frame.

        Returns its evidence as it was weighed, allowing for the line that the needle has left.
        """
        evidence = self._old_track.discounted(evidence)
        elapsed_s = math.inf if self._time_s is None else evidence.time_s - self._time_s
        weight = min(elapsed_s / self._settings.independent_s, 1)
        absent = self._absent()
        hypotheses = [self._seen(each, evidence, weight, absent) for each in evidence.detections]
        if not (evidence.fixed and hypotheses):
            hypotheses.append(absent)
        if not evidence.fixed:
            hypotheses += self._faded(evidence.time_s, weight)
        self.hypotheses = sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
        self._time_s = evidence.time_s
        best = self.hypotheses[0]
        if best.track and best.detection:
            self._old_track.follow(best.track, evidence)
        return evidence

    def _absent(self) -> Hypothesis:
        exit_cost = self._settings.exit_cost
        scores = [each.score - (exit_cost if each.track else 0) for each in self.hypotheses]
        return Hypothesis(max(scores), scores.index(max(scores)))

    def _seen(
        self, detection: Detection, evidence: Evidence, weight: float, absent: Hypothesis
    ) -> Hypothesis:
        """The better of a new track and the best earlier one, led on to this detection."""
        settings = self._settings
        first = self._time_s is None
        score = absent.score - (0 if first else settings.entry_cost)
        best = None
        for index, before in enumerate(self.hypotheses):
            if before.track is None or before.score <= score:
                continue
            move = before.track.move_to(detection, evidence, settings)
            if (continued := before.score - move.cost) > score:
                score = continued
                best = index, before.track, move
        score += weight * self._gain(detection, evidence)
        if best is None:
            track = Track.begin(detection, evidence, first, settings)
            return Hypothesis(score, absent.parent, track, detection)
        parent, track, move = best
        track = track.extended(move, detection, evidence, settings)
        # Tissue and an old track stay where they are, so a tip that slides is likelier a needle's.
        sliding = min(abs(track.speed) / settings.slide_speed, 1)
        score += weight * settings.slide_evidence * sliding
        return Hypothesis(score, parent, track, detection, continues=True)

    def _gain(self, detection: Detection, evidence: Evidence) -> float:
        """What an independent frame adds to a history that passes through this detection."""
        settings = self._settings
        needle = min(evidence.needle_log_odds, settings.most_evidence)
        return needle + math.log(evidence.share(detection)) - log_odds(settings.track_probability)

    def _faded(self, time_s: float, weight: float) -> list[Hypothesis]:
        cost = weight * self._settings.fade_cost
        faded = [
            Hypothesis(before.score - cost, index, before.track, continues=True)
            for index, before in enumerate(self.hypotheses)
            if before.track and time_s - before.track.seen_s <= self._settings.longest_fade_s
        ]
        return faded[:_MOST_FADED]
