"""Finding a bright line in a box that is straightened along the needle, by compiled passes.

Its cells are [n, a, b]: the slice along the needle, then across the beam, then along the beam.
"""

import math

import numba
import numpy as np

# Where a cell is compared with its surroundings, as (a, b). Two lie towards the probe and none
# straight beyond, so a reverberation loses to the needle above it, and the needle does not lose.
_AROUND = np.array([(-5, 0), (5, 0), (0, -3), (0, -5), (-4, -4), (4, -4), (-5, 3), (5, 3)])
MARGIN = 5  # cells: the furthest of those
_STRAIGHT_ON = 4  # of the nine moves from one slice to the next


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
