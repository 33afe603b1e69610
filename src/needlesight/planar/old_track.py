"""The bright line that a needle leaves as it is drawn back, whose end passes for a tip."""

import math

from needlesight.core.needle import Needle
from needlesight.planar.detector import Detection
from needlesight.planar.evidence import Evidence
from needlesight.planar.track import Track
from needlesight.planar.tracker_settings import TrackerSettings

# Shares of the image.
_HALF_WIDTH = 0.05  # of the line: a bowed shaft strays this far from its chord
_PAST_END = 0.03  # by which two readings of its end differ


class OldTrack:
    """The stretch between the followed tip and the deepest that it has been.

    A needle that is pushed in again takes the near end of that stretch along. A tip that turns up
    inside it without doing so is likelier the line's than the needle's.
    """

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._deepest: Needle | None = None
        self._pulled_px = 0.0  # how far the followed tip is behind that
        self._steady_px = 0.0  # the part of that way which it was seen to slide
        self._followed_s = -math.inf

    def discounted(self, evidence: Evidence) -> Evidence:
        """The same evidence, with the tips inside the stretch made less likely."""
        if evidence.fixed or evidence.time_s - self._followed_s > self._settings.old_track_s:
            self._deepest = None
        inside = [self._holds(each, evidence.size_px) for each in evidence.detections]
        if not any(inside):
            return evidence
        factor = math.exp(-self._settings.old_track_cost)
        return evidence.reweighted([factor if each else 1.0 for each in inside])

    def follow(self, track: Track, evidence: Evidence) -> None:
        """Take in the likeliest track, which has a detection in this frame."""
        settings, size_px = self._settings, evidence.size_px
        if not (track.proven and track.moved) or self._holds(track.last, size_px):
            return
        elapsed_s = min(evidence.time_s - self._followed_s, settings.independent_s)
        self._followed_s = evidence.time_s
        behind_px = self._behind_px(track.last, size_px)
        if behind_px is None or behind_px <= 0:
            self._deepest = track.last.needle
            self._pulled_px = self._steady_px = 0.0
            return
        # A hop back may be to a break in the shaft, which must not count against the true tip.
        step_px = behind_px - self._pulled_px
        if abs(step_px) < (settings.jitter + settings.push_speed * elapsed_s) * size_px:
            self._steady_px += step_px
        self._pulled_px = behind_px

    def _holds(self, detection: Detection, size_px: float) -> bool:
        hop_px = self._settings.hop * size_px
        behind_px = self._behind_px(detection, size_px)
        if behind_px is None or self._steady_px < hop_px:
            return False
        return -_PAST_END * size_px < behind_px < self._pulled_px - hop_px

    def _behind_px(self, detection: Detection, size_px: float) -> float | None:
        """How far a tip is behind the deepest one; None if it is not on that line."""
        if self._deepest is None:
            return None
        ahead_px, aside_px = self._deepest.offset_of(detection.needle.tip)
        return -ahead_px if abs(aside_px) < _HALF_WIDTH * size_px else None
