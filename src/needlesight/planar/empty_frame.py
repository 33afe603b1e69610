"""A frame whose full search found nothing, and whether that still holds for a later one."""

import cv2
import numpy as np

from needlesight.core import model
from needlesight.planar.detector import Detection
from needlesight.planar.preprocessing import NetworkInput, shrink

_EMPTY = 0.5  # a needle's probability, under which a frame cannot prove a track
_HOLDS_S = 0.09  # under the time in which the tracker counts frames as one
_CELL_PX = 8  # in the network's pixels: large enough to average out noise
_MOST_CHANGE = 6  # grey levels in any cell. A thin needle that is 25 brighter adds as much


def shows_nothing(found: list[Detection]) -> bool:
    """Whether all of a frame's detections together are less likely than no needle."""
    return sum(detection.probability for detection in found) < _EMPTY


class EmptyFrame:
    """`found` are its unlikely detections, which stand for those of the frames just after it."""

    def __init__(self, time_s: float, shown: NetworkInput, found: list[Detection]) -> None:
        self.found = found
        self._time_s = time_s
        self._to_view = shown.to_view
        self._cells = _cells(shown)

    def applies_to(self, time_s: float, shown: NetworkInput) -> bool:
        """Whether this is a moment later, and no part of the picture has changed."""
        if time_s - self._time_s >= _HOLDS_S or shown.to_view != self._to_view:
            return False
        return bool(cv2.absdiff(_cells(shown), self._cells).max() < _MOST_CHANGE)


def _cells(shown: NetworkInput) -> np.ndarray:
    return shrink(shown.image, model.SIZE // _CELL_PX)
