"""Telling new volumes and tips from those that a frozen scanner gives again."""

import math

import numpy as np

from needlesight.core.volume import Volume

# Whole rows of voxels, 8 × 8 of them: enough to show live noise and moving tissue. In a large
# volume they are much quicker to read than scattered voxels.
_ROWS_A_SIDE = 8
_AROUND_TIP_MM = 8.0  # every voxel counts here, since in still water only the needle changes
_NOISE_SHARE = 0.032  # of the grey range: 8 levels of 255, which noise of 1 level does not reach
_OVERDUE_GAPS = 1.5  # between new volumes, after which a repeated one means a frozen scanner
_STUCK_MM = 1.0  # of pushing, over which no tip that is really measured stays exactly where it was


class RepeatedVolumes:
    """Keeps parts of the last new volume, by index: a frozen one may come with a moving pose."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._parts: list[tuple[tuple[slice, ...], np.ndarray]] = []  # each with its voxels
        self._time_s = math.nan
        self._gap_s = math.nan

    def remember(self, volume: Volume, time_s: float, tip_mm: np.ndarray) -> None:
        """Keep a coarse grid of rows over a new volume, and the box around the tip."""
        self._shape = volume.voxels.shape
        strides = [max(size // _ROWS_A_SIDE, 1) for size in self._shape[:2]]
        grid = tuple(slice(stride // 2, None, stride) for stride in strides)
        box = volume.box_around(tip_mm[None], _AROUND_TIP_MM)
        parts = [grid] if box is None else [grid, box]
        self._parts = [(part, np.array(volume.voxels[part])) for part in parts]
        self._gap_s = time_s - self._time_s
        self._time_s = time_s

    def is_repeat(self, volume: Volume) -> bool:
        """Whether no kept voxel has changed by more than a trace of noise."""
        if volume.voxels.shape != self._shape:
            return False
        _, grid = self._parts[0]
        noise = _NOISE_SHARE * (float(grid.max()) - float(grid.min()))
        return all(
            np.abs(np.subtract(volume.voxels[part], kept, dtype=np.float32)).max() <= noise
            for part, kept in self._parts
        )

    def is_overdue(self, time_s: float) -> bool:
        """Whether a new volume should have come by now. True until two have shown their pace."""
        return not time_s - self._time_s < _OVERDUE_GAPS * self._gap_s


class RepeatedTips:
    """Tips found in a frozen volume are the same to the last digit, however far the robot goes."""

    def __init__(self) -> None:
        self._tip_mm = np.full(3, np.nan)
        self._insertion_mm = 0.0  # at which that tip first came

    def is_stuck(self, tip_mm: np.ndarray, insertion_mm: float) -> bool:
        """Take the next tip, and say whether it has stayed put while the needle moved."""
        if not np.array_equal(tip_mm, self._tip_mm):
            self._tip_mm = tip_mm
            self._insertion_mm = insertion_mm
        return abs(insertion_mm - self._insertion_mm) > _STUCK_MM
