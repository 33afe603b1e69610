"""The decoding of Gao et al., for models of the paper's recipe. It gives the rest of the pipeline one candidate."""

import cv2
import numpy as np

from needlesight.core import model
from needlesight.planar.decoding import Candidates


def paper_candidates(shaft_map: np.ndarray, tip_map: np.ndarray, presence_log_odds: float) -> Candidates:
    tip, tip_spread = _moments(tip_map)
    middle, shaft_spread = _moments(shaft_map)
    direction = np.linalg.eigh(shaft_spread)[1][:, 1]  # the least-squares line, at any angle
    direction *= np.copysign(1, direction @ (tip - middle))
    along = float((tip - (model.SIZE - 1) / 2) @ direction)
    strip = np.zeros((model.CHANNELS, model.STATIONS), np.float32)
    strip[model.TIP] = -40
    strip[model.TIP, np.abs(model.ALONG - along).argmin()] = presence_log_odds
    strip[model.TIP_AHEAD] = along - model.ALONG
    strip[model.TIP_ERROR] = 0.5 * np.log(tip_spread.trace() / 2 + 0.1)
    strip[model.SHAFT] = 10  # so that the tail is where the line leaves the image
    return Candidates(np.array([[*(tip - along * direction), *direction]], np.float32), strip[None])


def _moments(belief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centroid and covariance after a 3 × 3 median. What is under half the peak would only pull them to the middle."""
    smooth = cv2.medianBlur(belief, 3) + np.float32(1e-9)
    m = cv2.moments(smooth * (smooth >= smooth.max() / 2) / smooth.max())
    spread = np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
    return np.array([m["m10"], m["m01"]]) / m["m00"], spread / m["m00"]
