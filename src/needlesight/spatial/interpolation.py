"""Compiled trilinear interpolation: at one place, or in slices straightened along the needle."""

import numba
import numpy as np

from needlesight.core.volume import Volume


@numba.njit(cache=True, fastmath=True)
def _between(start: float, end: float, share: np.float32) -> np.float32:
    return np.float32(start) + share * (np.float32(end) - np.float32(start))


@numba.njit(cache=True, fastmath=True, inline="always")
def _in_cell(voxels: np.ndarray, first: int, u: np.float32, v: np.float32, w: np.float32) -> float:
    """Between the eight voxels from the flat index `first` on, by shares along i, j and k."""
    # Unsigned, the indices need no check for counting from the end.
    flat, step = voxels.flat, np.uint64(1)
    row = np.uint64(voxels.shape[2])
    near = np.uint64(first)
    far = near + row * np.uint64(voxels.shape[1])
    near_top = _between(flat[near], flat[near + step], u)
    near_bottom = _between(flat[near + row], flat[near + row + step], u)
    far_top = _between(flat[far], flat[far + step], u)
    far_bottom = _between(flat[far + row], flat[far + row + step], u)
    return float(_between(_between(near_top, near_bottom, v), _between(far_top, far_bottom, v), w))


@numba.njit(cache=True, fastmath=True, inline="always")
def trilinear(voxels: np.ndarray, x: float, y: float, z: float) -> float:
    """The value at indices that lie inside the volume, short of its last voxel."""
    i, j, k = int(x), int(y), int(z)
    first = (k * voxels.shape[1] + j) * voxels.shape[2] + i
    return _in_cell(voxels, first, np.float32(x - i), np.float32(y - j), np.float32(z - k))


def straighten(
    volume: Volume, centres_mm: np.ndarray, steps_mm: np.ndarray, half_width: int
) -> np.ndarray:
    """A square slice of a uint8 or float32 volume about each centre. Its faces are repeated.

    The first two columns of `steps_mm` lead from one cell to the next, along the beam and across.
    """
    beam, across = (volume.inverse_axes @ steps_mm[:, :2]).T.copy()
    return _resample(volume.voxels, volume.to_index(centres_mm), across, beam, half_width)


@numba.njit(cache=True, fastmath=True)
def _resample(
    voxels: np.ndarray, centres: np.ndarray, across: np.ndarray, beam: np.ndarray, half_width: int
) -> np.ndarray:
    side = 2 * half_width + 1
    cells = side * side
    offsets = np.empty((3, cells), np.float32)
    for axis, a, b in np.ndindex(3, side, side):
        offset = (a - half_width) * across[axis] + (b - half_width) * beam[axis]
        offsets[axis, a * side + b] = offset

    out = np.empty((len(centres), cells), np.float32)
    first = np.empty(cells, np.int32)  # the flat index of each cell's first voxel
    shares = np.empty((3, cells), np.float32)
    for n in range(len(centres)):
        # A slice's places are worked out before any voxel is read, so that this loop vectorises.
        first[:] = 0
        for axis in (2, 1, 0):
            size = np.int32(voxels.shape[2 - axis])
            centre, last = np.float32(centres[n, axis]), np.float32(size - 1)
            for m in range(cells):
                place = min(max(centre + offsets[axis, m], np.float32(0)), last)
                index = np.int32(min(place, last - np.float32(1)))
                shares[axis, m] = place - np.float32(index)
                first[m] = first[m] * size + index
        for m in range(cells):
            out[n, m] = _in_cell(voxels, first[m], shares[0, m], shares[1, m], shares[2, m])
    return out.reshape(len(centres), side, side)
