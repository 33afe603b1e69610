"""The shaft that a strip's stations report, as a straight line or a parabola."""

import math

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.needle import Needle, Point

_SHAFT_ENDS = 0.4  # of the strongest belief in the shaft
_TIP_WEIGHT = 0.2  # of the stations at the tip, which count even where no shaft shows
# Lengths are in the network's pixels.
_SHORTEST_PX = 12.0
_NEAR_BORDER_PX = 16.0  # a tail this near the image's edge is taken to reach it
_LEAST_SAG_PX = 1.0  # a smaller bow is noise
# Ridge penalties in square pixels, which hold a stub of a shaft to its line, and straight.
_SLOPE_RIDGE = 4.0
_SAG_RIDGE = 150.0
_STRAIGHT = (1.0, 0.0)  # where a shaft's points are, as shares of the way from tip to tail
_BOWED = tuple(np.linspace(1, 0, 7).tolist())


def fit_shaft(line: np.ndarray, strip: np.ndarray, tip_along: float) -> tuple[Point, ...]:
    """The needle's wall from tail to tip, in the network's pixels.

    `line` and `strip` are as in `core.model`. `tip_along` is the tip's distance along the line.
    """
    behind = tip_along - model.ALONG
    belief = (0.5 + 0.5 * np.tanh(strip[model.SHAFT] / 2)) * (behind > 0)
    strongest = belief.max()
    furthest = float(behind[(belief > _SHAFT_ENDS * strongest).argmax()]) if strongest else 0.0
    length = max(furthest, _SHORTEST_PX)
    weights = belief**2 + _TIP_WEIGHT * (np.abs(behind) < model.STEP) + 1e-9
    at_tip, rise, sag = _fit_wall(behind, strip[model.SHAFT_ASIDE], weights, length)

    x, y, dx, dy = line.tolist()
    shaft = []
    for share in _BOWED if sag else _STRAIGHT:
        along = tip_along - share * length
        aside = at_tip + share * rise + 4 * share * (1 - share) * sag
        shaft.append((x + along * dx - aside * dy, y + along * dy + aside * dx))
    entry = Needle(shaft[1], shaft[0]).entering(model.SIZE, model.SIZE).tail
    if math.dist(entry, shaft[0]) < _NEAR_BORDER_PX:
        shaft[0] = entry
    return tuple(shaft)


def _fit_wall(
    behind: np.ndarray, aside: np.ndarray, weights: np.ndarray, length: float
) -> tuple[float, float, float]:
    """By least squares: the wall's offset at the tip, its rise to the tail, and its sag."""
    share = behind.astype(float) / length
    basis = np.array([np.ones_like(share), share, 4 * share * (1 - share)])
    weighted = basis * (weights / weights.sum())
    normal = weighted @ basis.T
    normal[1, 1] += _SLOPE_RIDGE / length**2
    normal[2, 2] += _SAG_RIDGE / length**2
    covariance = cv2.invert(normal)[1]  # NumPy takes ten times as long on so few numbers
    fit = covariance @ (weighted @ aside)
    if abs(fit[2]) >= _LEAST_SAG_PX:
        at_tip, rise, sag = fit.tolist()
        return at_tip, rise, sag
    # The same fit, given that there is no sag.
    at_tip, rise, _ = (fit - covariance[2] * (fit[2] / covariance[2, 2])).tolist()
    return at_tip, rise, 0.0
