"""Compiled passes over a box that is straightened along the needle.

Its cells are [n, a, b]: the slice along the needle, then across the beam, then along the beam.
"""

import math

import numba
import numpy as np

from needlesight.core.volume import Volume

# Where a cell is compared with its surroundings, as (a, b). Two lie towards the probe and none
# straight beyond, so a reverberation loses to the needle above it, and the needle does not lose.
_AROUND = np.array([(-5, 0), (5, 0), (0, -3), (0, -5), (-4, -4), (4, -4), (-5, 3), (5, 3)])
MARGIN = 5  # cells: the furthest of those
_STRAIGHT_ON = 4  # of the nine moves from one slice to the next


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


@numba.njit(cache=True, fastmath=True)
def ridges(box: np.ndarray) -> np.ndarray:
    """By how much each cell outshines all around it in its slice: high on a line, not on a sheet.

    The result is MARGIN cells smaller on each side of a slice.
    """
    slices, side, _ = box.shape
    smooth = np.empty((side, side), np.float32)
    out = np.empty((slices, side - 2 * MARGIN, side - 2 * MARGIN), np.float32)
    for n in range(slices):
        before, after = max(n - 1, 0), min(n + 1, slices - 1)
        for a in range(side):
            left, right = max(a - 1, 0), min(a + 1, side - 1)
            for b in range(side):
                along = box[before, a, b] + box[n, a, b] + box[after, a, b]
                smooth[a, b] = (along + box[n, left, b] + box[n, right, b]) / 5
        for a in range(MARGIN, side - MARGIN):
            for b in range(MARGIN, side - MARGIN):
                brightest = 0.0
                for m in range(len(_AROUND)):
                    brightest = max(brightest, smooth[a + _AROUND[m, 0], b + _AROUND[m, 1]])
                out[n, a - MARGIN, b - MARGIN] = smooth[a, b] - brightest
    return out


@numba.njit(cache=True)
def best_run(gain: np.ndarray, end_cost: np.ndarray, swerve_cost: float) -> np.ndarray:
    """The chain of cells, one a slice, with the most gain less its costs, as rows of (n, a, b).

    It may start anywhere, and pays `swerve_cost` for each step aside and `end_cost` where it ends.
    """
    slices, side, _ = gain.shape
    totals = np.zeros((slices + 1, side + 2, side + 2), np.float32)  # with a border of zeros
    came_by = np.empty(gain.shape, np.int8)  # the move that led to each cell, or -1
    best = -math.inf
    end = (0, 0, 0)
    for n in range(slices):
        for a in range(side):
            for b in range(side):
                so_far = 0.0
                came_by[n, a, b] = -1
                for move in range(9):
                    option = totals[n, a + move // 3, b + move % 3]
                    if move != _STRAIGHT_ON:
                        option -= swerve_cost
                    if option > so_far:
                        so_far = option
                        came_by[n, a, b] = move
                total = so_far + gain[n, a, b]
                totals[n + 1, a + 1, b + 1] = total
                if gain[n, a, b] > 0 and total - end_cost[n, a, b] > best:
                    best = total - end_cost[n, a, b]
                    end = (n, a, b)
    run = np.empty((slices, 3), np.int64)
    n, a, b = end
    while True:
        run[n, 0], run[n, 1], run[n, 2] = n, a, b
        move = int(came_by[n, a, b])
        if move < 0:
            return run[n : end[0] + 1]
        n, a, b = n - 1, a + move // 3 - 1, b + move % 3 - 1
