"""Following a needle from an anchor: with the detector while that agrees, else by its line."""

from typing import NamedTuple

from needlesight.core.needle import Needle
from needlesight.planar.detector import Detection
from needlesight.planar.evidence import Evidence
from needlesight.planar.line_follower import LineFollower
from needlesight.planar.observation import Observation
from needlesight.planar.tracker_settings import TrackerSettings

FOLLOW_S = 5.0  # each way from an anchor: a few pushes, after which the drawn frame says little
_SAME_PLACE = 0.03  # of the image: about how well a tip is drawn, and how thick a shaft's echo is
_LIKELY = 0.5  # a detection's probability, from which the detector is taken to see that needle
_FADED = 0.5  # of the drawn line's contrast: with less, the needle has gone
_KEPT_LENGTH = 0.5  # of a line, at once: what is left when more than this goes is mostly tissue


class FollowedNeedle(NamedTuple):
    """The needle in one frame, in stored pixels."""

    needle: Needle
    since_s: float  # from the anchor, either way
    detected: bool  # whether the detector sees it too
    brightness: float = 1.0  # its contrast as a share of the drawn line's


class AnchorFollower:
    """Give it the frames beside an anchor one by one, forwards or backwards."""

    def __init__(self, anchor: Observation, drawn: Needle, settings: TrackerSettings) -> None:
        self._anchor = anchor
        self._drawn = drawn
        self._settings = settings
        self._last: FollowedNeedle | None = FollowedNeedle(drawn, since_s=0.0, detected=False)
        self._has_agreed = _same_needle(anchor.evidence, drawn, tip_may_slide=False) is not None
        self._confirmed = anchor, drawn  # the latest needle that the user or the detector gave
        self._line: LineFollower | None = None  # of that needle
        self._drawn_contrast: float | None = None

    def step(self, observation: Observation) -> FollowedNeedle | None:
        """The needle in the next frame. None if that is invalid, or once the needle has gone."""
        since_s = abs(observation.evidence.time_s - self._anchor.evidence.time_s)
        if self._last is None or since_s > FOLLOW_S or not observation.valid:
            return None
        detection = _same_needle(observation.evidence, self._last.needle, self._has_agreed)
        if detection is None:
            self._last = self._along_line(observation, self._last, since_s)
        else:
            self._has_agreed = True
            self._confirmed = observation, detection.needle
            self._line = None
            self._last = FollowedNeedle(detection.needle, since_s, detected=True)
        return self._last

    def _along_line(
        self, observation: Observation, last: FollowedNeedle, since_s: float
    ) -> FollowedNeedle | None:
        confirmed, confirmed_needle = self._confirmed
        assert self._anchor.thumbnail and confirmed.thumbnail and observation.thumbnail
        if self._line is None:
            self._line = LineFollower(confirmed.thumbnail, confirmed_needle)
        if self._drawn_contrast is None:
            self._drawn_contrast = LineFollower(self._anchor.thumbnail, self._drawn).contrast
        elapsed_s = min(since_s - last.since_s, self._settings.independent_s)
        sway = self._settings.jitter + self._settings.sway_speed * elapsed_s
        sway_px = sway * observation.evidence.size_px
        line = self._line.step(observation.thumbnail, last.needle, sway_px)
        if line is None or line.needle.length < _KEPT_LENGTH * last.needle.length:
            return None
        brightness = line.contrast / max(self._drawn_contrast, self._line.contrast)
        if brightness <= _FADED:
            return None
        return FollowedNeedle(line.needle, since_s, detected=False, brightness=brightness)


def _same_needle(evidence: Evidence, needle: Needle, tip_may_slide: bool) -> Detection | None:
    """A detector that has been right about this needle is believed through a jab."""
    reach_px = _SAME_PLACE * evidence.size_px
    for detection in evidence.detections:
        ahead, aside = needle.offset_of(detection.needle.tip)
        in_line = needle.is_parallel(detection.needle) and abs(aside) < reach_px
        same_tip = tip_may_slide or abs(ahead) < reach_px
        if detection.probability >= _LIKELY and in_line and same_tip:
            return detection
    return None
