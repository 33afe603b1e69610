"""Telling a steered frame that is stored as beams from one already drawn as a parallelogram."""

import math

import cv2
import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.needle import Point


def is_parallelogram(upright: np.ndarray, steer_deg: float, spacing: Point) -> bool:
    """Whether the image ends at a straight side that leans as the beams do, with nothing beyond it."""
    if abs(steer_deg) < 2:
        return False
    leans = [math.degrees(math.atan(-slope * spacing[0] / spacing[1])) for slope in _side_slopes(upright)]
    if any(abs(lean - steer_deg) < max(min(abs(steer_deg) / 2, 6), 1.5) for lean in leans):
        return True
    if slanted := [lean for lean in leans if abs(lean) > 6]:
        raise InputError(
            f"the steered frame's side leans as for a steer of {slanted[0]:.0f} degrees, but the steer is "
            f"{steer_deg:g}; check its sign and the spacing, or state the layout with --steered-layout"
        )
    return False


def _side_slopes(image: np.ndarray) -> list[float]:
    """Columns per row of each side that is a straight edge against a blank margin."""
    step = max(max(image.shape) // 400, 1)
    small = cv2.medianBlur(np.ascontiguousarray(image[::step, ::step]), 3)
    slopes = []
    for facing, rows in ((1, small), (-1, small[:, ::-1])):
        # The margin is the colour of the border, whatever that is.
        differs = np.abs(rows.astype(np.int16) - int(np.median(rows[:, 0]))) > 4
        lit = cv2.morphologyEx(differs.astype(np.uint8), cv2.MORPH_OPEN, np.ones((1, 3), np.uint8))
        edge = lit.argmax(1)
        y = np.flatnonzero(edge > 2)
        half = min(len(y) // 2, len(rows) // 6)
        if half < max(len(rows) // 10, 1):
            continue
        slope = float(np.median((edge[y[half:]] - edge[y[:-half]]) / (y[half:] - y[:-half])))
        offset = edge[y] - slope * y
        if (np.abs(offset - np.median(offset)) < 1.5).sum() > 0.25 * len(rows):
            slopes.append(facing * slope)
    return slopes
