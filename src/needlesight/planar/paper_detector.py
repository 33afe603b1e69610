"""The network and the decoding of Gao et al., for models of the paper's recipe."""

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.needle import Needle
from needlesight.planar.detector import Detection, View
from needlesight.planar.evidence import log_odds, probability_of
from needlesight.planar.model_file import ModelFile
from needlesight.planar.preprocessing import normal_input, steered_input
from needlesight.planar.tracker_settings import TrackerSettings

_LEAST_VARIANCE_PX = 0.1  # in square pixels, for a tip map with only one bright pixel
_SUMMIT = 0.8  # of the tip map's peak
# The paper claims a needle from a probability of 0.5. These log odds move that to where we do.
_TO_OUR_THRESHOLD = log_odds(TrackerSettings.still_probability)


class PaperDetector:
    """Without `steering` it reads a pair's normal frame, as the paper's ablation does."""

    def __init__(self, file: ModelFile, steering: bool = True) -> None:
        self._file = file
        self._steering = steering

    def reset(self) -> None:
        """It remembers nothing."""

    def detect(self, view: View, expected: Needle | None) -> list[Detection]:
        """As `Detector.detect`. There is always one detection, however unlikely."""
        use_steered = self._steering and view.steered is not None
        shown = steered_input(view) if use_steered else normal_input(view)
        (shaft_map, tip_map), presence = self._file.network.run(["maps", "presence"], shown.image)
        return [decode_maps(shaft_map, tip_map, presence.item()).mapped(shown.to_view)]


def decode_maps(shaft_map: np.ndarray, tip_map: np.ndarray, presence_log_odds: float) -> Detection:
    """The centroid of the tip map's peak, and the shaft map's line from it to the border."""
    tip_map, shaft_map = _smoothed(tip_map), _smoothed(shaft_map)
    tip, _ = _moments(_summit(tip_map))
    # What is under half the peak would only pull towards the image's middle.
    _, tip_covariance = _moments(tip_map * (tip_map >= 0.5))
    middle, shaft_covariance = _moments(_blob_at(tip, shaft_map * (shaft_map >= 0.5)))
    direction = np.linalg.eigh(shaft_covariance).eigenvectors[:, -1]  # least squares, at any angle
    if direction @ (tip - middle) < 0:
        direction = -direction
    near_tip = Needle(tip=tuple(tip.tolist()), tail=tuple((tip - direction).tolist()))
    needle = near_tip.entering(model.SIZE, model.SIZE)
    return Detection(
        shaft=(needle.tail, needle.tip),
        tip_covariance=tip_covariance + _LEAST_VARIANCE_PX * np.eye(2),
        probability=probability_of(presence_log_odds + _TO_OUR_THRESHOLD),
        tip_in_view=model.in_view(needle.tip),
    )


def _smoothed(heat_map: np.ndarray) -> np.ndarray:
    """After a 3 × 3 median, with a peak of 1."""
    smooth = cv2.medianBlur(heat_map, 3) + np.float32(1e-9)  # so that an empty map has a peak too
    return smooth / smooth.max()


def _summit(tip_map: np.ndarray) -> np.ndarray:
    """The top of the highest peak alone. The loss lifts the map wherever the tip might be."""
    above = np.maximum(tip_map - _SUMMIT, 0)
    _, blobs = cv2.connectedComponents((above > 0).astype(np.uint8))
    return above * (blobs == blobs.flat[tip_map.argmax()])


def _blob_at(tip: np.ndarray, shaft_map: np.ndarray) -> np.ndarray:
    """The connected part that is nearest the tip. The loss lets fascia into the map too."""
    _, blobs = cv2.connectedComponents((shaft_map > 0).astype(np.uint8))
    rows, columns = blobs.nonzero()
    nearest = np.hypot(columns - tip[0], rows - tip[1]).argmin()
    return shaft_map * (blobs == blobs[rows[nearest], columns[nearest]])


def _moments(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid and the covariance, in pixels."""
    moments = cv2.moments(weights)
    first = np.array([moments["m10"], moments["m01"]])
    second = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    return first / moments["m00"], second / moments["m00"]
