"""The voxels within a radius of a path."""

import math
from typing import NamedTuple

import numba
import numpy as np

from needlesight.core.volume import Volume


class Tube(NamedTuple):
    values: np.ndarray
    indices: np.ndarray  # (i, j, k) of each voxel


def tube(box: Volume, path_mm: np.ndarray, radius_mm: float) -> Tube:
    """One pass along a polyline through a float32 volume, such as `Volume.around` gives."""
    path = path_mm - box.origin
    reach = radius_mm * box.per_mm
    return Tube(*_gather(box.voxels, np.ascontiguousarray(box.axes), path, path @ box.inverse_axes.T, reach, radius_mm))


@numba.njit(cache=True, fastmath=True)
def _gather(
    voxels: np.ndarray, axes: np.ndarray, path: np.ndarray, path_index: np.ndarray, reach: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    inside = np.zeros(voxels.shape, np.uint8)
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    ax, ay, az = axes[0, 0], axes[1, 0], axes[2, 0]
    for n in range(len(path) - 1):
        for axis in range(3):
            a, b = path_index[n, axis], path_index[n + 1, axis]
            low[axis] = max(math.ceil(min(a, b) - reach[axis]), 0)
            high[axis] = min(math.floor(max(a, b) + reach[axis]) + 1, voxels.shape[2 - axis])
        dx, dy, dz = path[n + 1, 0] - path[n, 0], path[n + 1, 1] - path[n, 1], path[n + 1, 2] - path[n, 2]
        per_length2 = 1 / max(dx * dx + dy * dy + dz * dz, 1e-12)
        for k in range(low[2], high[2]):
            for j in range(low[1], high[1]):
                x0 = ax * low[0] + axes[0, 1] * j + axes[0, 2] * k - path[n, 0]
                y0 = ay * low[0] + axes[1, 1] * j + axes[1, 2] * k - path[n, 1]
                z0 = az * low[0] + axes[2, 1] * j + axes[2, 2] * k - path[n, 2]
                row = inside[k, j, low[0] :]
                for i in range(high[0] - low[0]):
                    x, y, z = x0 + ax * i, y0 + ay * i, z0 + az * i
                    t = min(max((x * dx + y * dy + z * dz) * per_length2, 0.0), 1.0)
                    row[i] |= (x - t * dx) ** 2 + (y - t * dy) ** 2 + (z - t * dz) ** 2 <= radius * radius
    count = int(inside.sum())
    values, indices, n = np.empty(count, np.float32), np.empty((count, 3), np.int32), 0
    for k in range(voxels.shape[0]):
        for j in range(voxels.shape[1]):
            for i in range(voxels.shape[2]):
                if inside[k, j, i]:
                    values[n], indices[n, 0], indices[n, 1], indices[n, 2] = voxels[k, j, i], i, j, k
                    n += 1
    return values, indices
