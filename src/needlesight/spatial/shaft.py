"""The shaft, which follows the path of the tip."""

from typing import NamedTuple

import numba
import numpy as np

_POINT_EVERY_MM = 0.4


class Shaft(NamedTuple):
    """Points from the entry onwards, their distances along the path, and the tip's own distance."""

    points: np.ndarray
    distances: np.ndarray
    length: float = 0.0
    measured_to: float = -np.inf  # the length at which the tip was last measured

    def advanced(self, tip: np.ndarray, step: float) -> "Shaft":
        length = self.length + step
        if step < 0:
            kept = max(int(np.searchsorted(self.distances, length)), 1)
            return Shaft(self.points[:kept], self.distances[:kept], length, min(self.measured_to, length))
        if length < self.distances[-1] + _POINT_EVERY_MM:
            return Shaft(self.points, self.distances, length, self.measured_to)
        return Shaft(np.vstack([self.points, tip]), np.append(self.distances, length), length, self.measured_to)

    def corrected(self, tip: np.ndarray, change: np.ndarray, heading: np.ndarray) -> "Shaft":
        """The tip has just been moved by `change`. The shaft laid since the last measurement takes its share."""
        along = float(change @ heading)
        if self.measured_to == -np.inf:
            share = np.ones(len(self.distances))
        else:
            stretch = max(self.length - self.measured_to, 2.0)
            share = np.clip(1 - (self.length - self.distances) / stretch, 0, 1)
        moved = self._replace(points=self.points + share[:, None] * (change - along * heading)).advanced(tip, along)
        return moved._replace(measured_to=moved.length)

    def at(self, distances: np.ndarray, tip: np.ndarray, heading: np.ndarray) -> np.ndarray:
        """Points at these distances from the entry, going straight on past either end."""
        return _points_at(self.points, self.distances, float(self.length), distances, tip.copy(), heading.copy())

    def curvature(self) -> float:
        """Of the last 25 mm, by a parabola; 0 while there is too little to tell."""
        recent = self.distances > self.length - 25
        along = self.distances[recent] - self.length
        if len(along) < 5 or np.ptp(along) < 10:
            return 0.0
        bend, slope, _ = np.polyfit(along - along.mean(), self.points[recent], 2)
        return float(2 * np.linalg.norm(np.cross(bend, slope)) / np.linalg.norm(slope) ** 3)


@numba.njit(cache=True)
def _points_at(
    points: np.ndarray, distances: np.ndarray, length: float, wanted: np.ndarray, tip: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    out = np.empty((len(wanted), 3))
    known = np.searchsorted(distances, length - 1e-9)
    for n, distance in enumerate(wanted):
        after = np.searchsorted(distances[:known], distance)
        for axis in range(3):
            if distance >= length or known == 0:
                out[n, axis] = tip[axis] + (distance - length) * heading[axis]
            elif after == 0:
                out[n, axis] = points[0, axis] + (distance - distances[0]) * heading[axis]
            else:
                end, value = (distances[after], points[after, axis]) if after < known else (length, tip[axis])
                share = (end - distance) / (end - distances[after - 1])
                out[n, axis] = value + share * (points[after - 1, axis] - value)
    return out
