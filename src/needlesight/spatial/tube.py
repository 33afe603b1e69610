"""The voxels within a radius of a path."""

import math
from typing import NamedTuple

import numba
import numpy as np

from needlesight.core.volume import Volume


class Tube(NamedTuple):
    """The voxels' values, and a mask of the volume's shape that says which they are."""

    values: np.ndarray
    mask: np.ndarray

    @property
    def indices(self) -> np.ndarray:
        """The (i, j, k) of each value."""
        return np.argwhere(self.mask)[:, ::-1]


def tube(box: Volume, path_mm: np.ndarray, radius_mm: float) -> Tube:
    """Along a polyline, whose points are the rows of `path_mm`."""
    mask = np.zeros(box.voxels.shape, bool)
    _mark_tube(
        mask,
        np.ascontiguousarray(box.axes, float),
        path_mm - box.origin,
        box.to_index(path_mm),
        radius_mm * box.per_mm,
        float(radius_mm),
    )
    return Tube(box.voxels[mask].astype(np.float32), mask)


@numba.njit(cache=True, fastmath=True)
def _mark_tube(
    mask: np.ndarray,
    axes: np.ndarray,
    path_mm: np.ndarray,
    path_indices: np.ndarray,
    radius_indices: np.ndarray,
    radius_mm: float,
) -> None:
    """`path_mm` is measured from the first voxel."""
    low = np.zeros(3, np.int64)
    high = np.zeros(3, np.int64)
    step_x, step_y, step_z = axes[0, 0], axes[1, 0], axes[2, 0]
    for n in range(len(path_mm) - 1):
        for axis in range(3):
            start, end = path_indices[n, axis], path_indices[n + 1, axis]
            low[axis] = max(math.ceil(min(start, end) - radius_indices[axis]), 0)
            last = math.floor(max(start, end) + radius_indices[axis])
            high[axis] = min(last + 1, mask.shape[2 - axis])
        dx = path_mm[n + 1, 0] - path_mm[n, 0]
        dy = path_mm[n + 1, 1] - path_mm[n, 1]
        dz = path_mm[n + 1, 2] - path_mm[n, 2]
        per_length_sq = 1 / max(dx * dx + dy * dy + dz * dz, 1e-12)
        for k in range(low[2], high[2]):
            for j in range(low[1], high[1]):
                row_x = axes[0, 1] * j + axes[0, 2] * k - path_mm[n, 0]
                row_y = axes[1, 1] * j + axes[1, 2] * k - path_mm[n, 1]
                row_z = axes[2, 1] * j + axes[2, 2] * k - path_mm[n, 2]
                for i in range(low[0], high[0]):
                    x, y, z = row_x + step_x * i, row_y + step_y * i, row_z + step_z * i
                    share = min(max((x * dx + y * dy + z * dz) * per_length_sq, 0.0), 1.0)
                    x, y, z = x - share * dx, y - share * dy, z - share * dz
                    # Unsigned, the index needs no check for counting from the end.
                    mask[k, j, np.uint64(i)] |= x * x + y * y + z * z <= radius_mm * radius_mm
