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
_SLIDING_SHARE = 1 / 3  # of `slide_speed`: a slow pull reaches it, and jitter does not


class OldTrack:
    """The stretch between the followed tip and the deepest that it has been.

    A needle that is pushed in again takes the near end of that stretch along. A tip that turns up
    inside it without doing so is likelier the line's than the needle's.
    """

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._deepest: Needle | None = None
        self._pulled_px: float | None = None  # how far the tip is behind that, once drawn back
        self._followed_s = -math.inf

    def discounted(self, evidence: Evidence) -> Evidence:
        """The same evidence, with the tips inside the stretch made less likely."""
        if evidence.fixed or evidence.time_s - self._followed_s > self._settings.old_track_s:
            self._deepest = self._pulled_px = None
        inside = [self._holds(each, evidence.size_px) for each in evidence.detections]
        if not any(inside):
            return evidence
        factor = math.exp(-self._settings.old_track_cost)
        return evidence.reweighted([factor if each else 1.0 for each in inside])

    def follow(self, track: Track, evidence: Evidence) -> None:
        """Take in the likeliest track, which has a detection in this frame."""
        if not (track.proven and track.moved) or self._holds(track.last, evidence.size_px):
            return
        self._followed_s = evidence.time_s
        behind_px = self._behind_px(track.last, evidence.size_px)
        if behind_px is None or behind_px <= 0:
            self._deepest = track.last.needle
            self._pulled_px = None
            return
        sliding_back = track.speed < -_SLIDING_SHARE * self._settings.slide_speed
        has_left = sliding_back and behind_px > self._settings.hop * evidence.size_px
        if has_left or self._pulled_px is not None:
            self._pulled_px = behind_px

    def _holds(self, detection: Detection, size_px: float) -> bool:
        if self._pulled_px is None:
            return False
        behind_px = self._behind_px(detection, size_px)
        nearest_px = self._pulled_px - self._settings.hop * size_px
        return behind_px is not None and -_PAST_END * size_px < behind_px < nearest_px

    def _behind_px(self, detection: Detection, size_px: float) -> float | None:
        """How far a tip is behind the deepest one; None if it is not on that line."""
        if self._deepest is None:
            return None
        ahead_px, aside_px = self._deepest.offset_of(detection.needle.tip)
        return -ahead_px if abs(aside_px) < _HALF_WIDTH * size_px else None
