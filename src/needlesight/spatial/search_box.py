"""Where to look for the tip: a box that follows the estimated path, straightened."""

import math

import numba
import numpy as np

from needlesight.core.insertion import frame_along
from needlesight.core.volume import Volume
from needlesight.spatial import ridge
from needlesight.spatial.interpolation import straighten
from needlesight.spatial.observer import Observer

CELL_MM = 0.4  # or the voxel's size, if that is larger
SHAFT_CELLS = 12  # that a tip needs behind it
TISSUE_CELLS = 5  # that it needs ahead
_BEFORE_ENTRY_CELLS = 5  # where the tip may lie, since the entry is only roughly known
_LEAST_SD_MM = 0.3
_SD_PER_MISS_MM = 0.4  # a filter that misses may be further off than it knows
_MOST_MISSED_SD_MM = 3.0
_ASIDE_SDS = 3.5
_ALONG_SDS = 4.0
_WIDEST_MM = 10.0
_LONGEST_MM = 80.0


class SearchBox:
    """It grows with the uncertainty of the tip and of the tissue's motion, and with every miss.

    Its cells are [n, a, b], as in `ridge`.

    Attributes:
        axes: columns along the beam as far as the needle allows, across both, and along the needle.
        sd_mm: of the tip, along those axes.
        half_width: cells on either side of a slice's centre.
        along_mm: how far each slice is ahead of the expected tip.
        centres_mm: of the slices.
    """

    def __init__(self, observer: Observer, volume: Volume, motion_covariance: np.ndarray) -> None:
        self.observer = observer
        self.cell_mm = max(CELL_MM, sorted(volume.spacing.tolist())[1])
        self.axes = frame_along(observer.heading, observer.setup.beam_at(observer.tip))
        covariance = self.axes.T @ (observer.tip_covariance + motion_covariance) @ self.axes
        missed_sd_mm = min(_SD_PER_MISS_MM * observer.misses, _MOST_MISSED_SD_MM)
        self.sd_mm = np.sqrt(covariance.diagonal() + (_LEAST_SD_MM**2 + missed_sd_mm**2))

        beam_sd_mm, across_sd_mm, along_sd_mm = self.sd_mm.tolist()
        aside_mm = min(_ASIDE_SDS * max(beam_sd_mm, across_sd_mm), _WIDEST_MM)
        self.half_width = math.ceil(aside_mm / self.cell_mm) + ridge.MARGIN
        reach = math.ceil(min(_ALONG_SDS * along_sd_mm, _LONGEST_MM) / self.cell_mm)
        inserted = max(round(observer.shaft.length / self.cell_mm), 0)
        behind = min(reach, inserted + _BEFORE_ENTRY_CELLS) + SHAFT_CELLS
        self.along_mm = np.arange(-behind, reach + TISSUE_CELLS + 1) * self.cell_mm
        self.centres_mm = observer.path(observer.shaft.length + self.along_mm)

    @property
    def margin_mm(self) -> float:
        """From a slice's centre to just past its corners."""
        return (math.sqrt(2) * self.half_width + 1) * self.cell_mm

    def to_mm(self, n: float, a: float, b: float) -> np.ndarray:
        """A place in the box, which may lie between cells."""
        before, after = self.centres_mm[int(n) : int(n) + 2]
        centre = before + (n % 1) * (after - before)
        aside = self.axes[:, :2] @ (b - self.half_width, a - self.half_width)
        return centre + self.cell_mm * aside

    def end_cost(self, weight: float) -> np.ndarray:
        """Minus the weighted log prior on the tip, over the cells that `ridge.ridges` keeps."""
        kept = self.half_width - ridge.MARGIN
        return _gaussian_cost(self.along_mm, kept, self.cell_mm, self.sd_mm, weight)

    def resample(self, volume: Volume, slices: slice = slice(None)) -> np.ndarray:
        """A uint8 or float32 volume's values at the box's cells."""
        steps_mm = self.cell_mm * self.axes
        return straighten(volume, self.centres_mm[slices], steps_mm, self.half_width)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _gaussian_cost(
    along_mm: np.ndarray, half_width: int, cell_mm: float, sd_mm: np.ndarray, weight: float
) -> np.ndarray:
    side = 2 * half_width + 1
    cost = np.empty((len(along_mm), side, side), np.float32)
    for n, a, b in np.ndindex(len(along_mm), side, side):
        beam = (b - half_width) * cell_mm / sd_mm[0]
        across = (a - half_width) * cell_mm / sd_mm[1]
        along = along_mm[n] / sd_mm[2]
        cost[n, a, b] = weight * (beam * beam + across * across + along * along) / 2
    return cost
