"""Rotations as matrices, and small ones as rotation vectors. Compiled, for the filter's inner loop."""

import math

import numba
import numpy as np


@numba.njit(cache=True)
def turned(rotation: np.ndarray, x: float, y: float, z: float) -> np.ndarray:
    """`rotation` followed by the rotation vector (x, y, z), given in its own frame."""
    angle2 = x * x + y * y + z * z
    angle = math.sqrt(angle2)
    a, b = (math.sin(angle) / angle, (1 - math.cos(angle)) / angle2) if angle > 1e-5 else (1.0, 0.5)
    result = np.empty((3, 3))
    for row in range(3):
        p, q, r = rotation[row, 0], rotation[row, 1], rotation[row, 2]
        along, keep = b * (p * x + q * y + r * z), 1 - b * angle2
        result[row, 0] = keep * p + a * (q * z - r * y) + along * x
        result[row, 1] = keep * q + a * (r * x - p * z) + along * y
        result[row, 2] = keep * r + a * (p * y - q * x) + along * z
    return result


@numba.njit(cache=True)
def turn_between(start: np.ndarray, end: np.ndarray) -> tuple[float, float, float]:
    """The rotation vector that `turned` needs to take `start` to `end`, for turns under 180 degrees."""
    x = y = z = trace = 0.0
    for row in range(3):
        x += start[row, 2] * end[row, 1] - start[row, 1] * end[row, 2]
        y += start[row, 0] * end[row, 2] - start[row, 2] * end[row, 0]
        z += start[row, 1] * end[row, 0] - start[row, 0] * end[row, 1]
        trace += start[row, 0] * end[row, 0] + start[row, 1] * end[row, 1] + start[row, 2] * end[row, 2]
    twice_sine = math.sqrt(x * x + y * y + z * z)
    gain = math.atan2(twice_sine, trace - 1) / twice_sine if twice_sine > 1e-12 else 0.5
    return gain * x, gain * y, gain * z
