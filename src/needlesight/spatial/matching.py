"""Compiled passes that match sparse samples of one volume to another. Indices are (i, j, k)."""

import math

import numba
import numpy as np

from needlesight.core.volume import Volume
from needlesight.spatial.interpolation import trilinear

AFFINE_TERMS = 12
_MOST_STEPS = 10
_SETTLED_MM = 0.02
_LEAST_OVERLAP = 0.25  # the share of the samples that must fall inside the image
_OUTLIER_SDS = 2.0  # a residual counts for no more than this: it may be the needle, or a shadow


def steps_of(volume: Volume, length_mm: float) -> np.ndarray:
    """How many voxels along i, j and k come nearest to a length; at least 1."""
    return np.maximum(np.rint(length_mm / volume.spacing), 1).astype(np.int64)


def pooled(box: Volume, cell_mm: float) -> Volume | None:
    """A float32 volume averaged into cells of about this size, or None if too few are left."""
    factors = steps_of(box, cell_mm)
    if ((box.last_index + 1) // factors).min() < 2:
        return None
    return Volume(_pool(box.voxels, *factors), box.to_mm((factors - 1) / 2), box.axes * factors)


@numba.njit(cache=True, fastmath=True)
def _pool(voxels: np.ndarray, factor_i: int, factor_j: int, factor_k: int) -> np.ndarray:
    size_k, size_j, size_i = voxels.shape
    out = np.empty((size_k // factor_k, size_j // factor_j, size_i // factor_i), np.float32)
    row_sums = np.empty(size_i, np.float32)
    for k in range(out.shape[0]):
        for j in range(out.shape[1]):
            row_sums[:] = 0
            for m in range(factor_k * factor_j):
                row = voxels[k * factor_k + m // factor_j, j * factor_j + m % factor_j]
                for i in range(size_i):
                    row_sums[i] += row[i]
            for i in range(out.shape[2]):
                total = 0.0
                for m in range(factor_i):
                    total += row_sums[i * factor_i + m]
                out[k, j, i] = total / (factor_i * factor_j * factor_k)
    return out


@numba.njit(cache=True, fastmath=True, inline="always")
def _transform(affine: np.ndarray, p: float, q: float, r: float) -> tuple[float, float, float]:
    x = affine[0, 0] * p + affine[0, 1] * q + affine[0, 2] * r + affine[0, 3]
    y = affine[1, 0] * p + affine[1, 1] * q + affine[1, 2] * r + affine[1, 3]
    z = affine[2, 0] * p + affine[2, 1] * q + affine[2, 2] * r + affine[2, 3]
    return x, y, z


@numba.njit(cache=True, fastmath=True)
def tissue_samples(
    voxels: np.ndarray, to_local: np.ndarray, strides: np.ndarray, radius_mm: float, clear_mm: float
) -> np.ndarray:
    """Rows of (i, j, k, value, its gradient by index), on a lattice within a ball.

    `to_local` is 3 × 4, from indices to millimetres from the ball's centre: along the beam, across
    it, and along the needle. Left out are black voxels, and those within `clear_mm` of the needle
    or its shadow.
    """
    size_k, size_j, size_i = voxels.shape
    most = (size_i // strides[0] + 1) * (size_j // strides[1] + 1) * (size_k // strides[2] + 1)
    rows = np.zeros((most, 7))
    count = 0
    for k in range(1, size_k - 1, strides[2]):
        for j in range(1, size_j - 1, strides[1]):
            for i in range(1, size_i - 1, strides[0]):
                beam, across, along = _transform(to_local, i, j, k)
                outside = beam * beam + across * across + along * along > radius_mm * radius_mm
                shadowed = abs(across) < clear_mm and beam > -clear_mm
                if outside or shadowed or voxels[k, j, i] == 0:
                    continue
                rows[count, 0], rows[count, 1], rows[count, 2] = i, j, k
                rows[count, 3] = voxels[k, j, i]
                rows[count, 4] = (voxels[k, j, i + 1] - voxels[k, j, i - 1]) / 2
                rows[count, 5] = (voxels[k, j + 1, i] - voxels[k, j - 1, i]) / 2
                rows[count, 6] = (voxels[k + 1, j, i] - voxels[k - 1, j, i]) / 2
                count += 1
    return rows[:count]


def best_shift(
    voxels: np.ndarray, indices: np.ndarray, values: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """The whole shift of `indices`, up to `reach` either way, that best matches `values`."""
    level = np.float32(values.mean())
    centred = (values - level).astype(np.float32)
    first = indices.min(0)
    window = _window(voxels, first - reach, indices.max(0) + reach + 1, level)
    shifts_i, shifts_j, shifts_k = (2 * reach + 1).tolist()
    moments = _moments(window, indices - first, centred, shifts_i, shifts_j, shifts_k)
    sums, squares, products = moments.reshape(3, shifts_k, shifts_j, -1)[..., :shifts_i]
    variances = squares - sums**2 / len(values)
    correlations = products / np.sqrt(np.maximum(variances, 1e-12))
    return np.unravel_index(correlations.argmax(), correlations.shape)[::-1] - reach


def _window(
    voxels: np.ndarray, start: np.ndarray, stop: np.ndarray, level: np.float32
) -> np.ndarray:
    """The voxels from one index to another, less `level`. It is 0 outside the volume."""
    start, stop = start[::-1], stop[::-1]
    window = np.zeros(stop - start, np.float32)
    low, high = np.clip([start, stop], 0, voxels.shape)
    inside = window[tuple(map(slice, low - start, high - start, strict=True))]
    np.subtract(voxels[tuple(map(slice, low, high, strict=True))], level, out=inside)
    return window


@numba.njit(cache=True, fastmath=True)
def _moments(
    window: np.ndarray,
    corners: np.ndarray,
    values: np.ndarray,
    shifts_i: int,
    shifts_j: int,
    shifts_k: int,
) -> np.ndarray:
    """The window's sums, squares and products with `values`, for each shift from the `corners`.

    Each plane of shifts has the window's own width, so that it is one long run of memory. That is
    several times as fast as short rows, though the ends of its rows mean nothing.
    """
    width = window.shape[2]
    planes = window.reshape(len(window), -1)
    run = (shifts_j - 1) * width + shifts_i
    moments = np.zeros((3, shifts_k, shifts_j * width), np.float32)
    for shift_k in range(shifts_k):
        sums, squares, products = moments[0, shift_k], moments[1, shift_k], moments[2, shift_k]
        for n in range(len(values)):
            start = corners[n, 1] * width + corners[n, 0]
            found = planes[corners[n, 2] + shift_k, start : start + run]
            value = values[n]
            for m in range(run):
                sums[m] += found[m]
                squares[m] += found[m] * found[m]
                products[m] += found[m] * value
    return moments


@numba.njit(cache=True, fastmath=True)
def refine_affine(
    voxels: np.ndarray,
    to_index: np.ndarray,
    offsets_mm: np.ndarray,
    values: np.ndarray,
    solver: np.ndarray,
) -> float:
    """Inverse compositional Lucas-Kanade, blind to gain and level. Returns the correlation.

    `to_index` is 3 × 4, from `offsets_mm` to indices, and is refined in place. `values` have unit
    variance, and `solver` has a row for each, which turns its residual into a step of the affine.
    """
    size_k, size_j, size_i = voxels.shape
    found = np.zeros(len(values))
    correlation = 0.0
    for _ in range(_MOST_STEPS):
        count = sum_found = sum_values = squares_found = squares_values = products = 0.0
        for n in range(len(values)):
            x, y, z = _transform(to_index, offsets_mm[n, 0], offsets_mm[n, 1], offsets_mm[n, 2])
            inside = 0 <= x < size_i - 1 and 0 <= y < size_j - 1 and 0 <= z < size_k - 1
            found[n] = trilinear(voxels, x, y, z) if inside else 0.0
            if found[n] != 0:  # outside a fan is black too
                count += 1
                sum_found += found[n]
                sum_values += values[n]
                squares_found += found[n] * found[n]
                squares_values += values[n] * values[n]
                products += found[n] * values[n]
        if count < _LEAST_OVERLAP * len(values):
            return 0.0
        mean_found = sum_found / count
        mean_values = sum_values / count
        sd_found = math.sqrt(max(squares_found / count - mean_found * mean_found, 1e-18))
        sd_values = math.sqrt(max(squares_values / count - mean_values * mean_values, 1e-18))
        correlation = (products / count - mean_found * mean_values) / (sd_found * sd_values)

        limit = _OUTLIER_SDS * math.sqrt(max(2 - 2 * correlation, 1e-4))
        step = np.zeros(AFFINE_TERMS)  # 3 × 4, row by row
        for n in range(len(values)):
            if found[n] != 0:
                matched = (found[n] - mean_found) * sd_values / sd_found + mean_values
                residual = min(max(matched - values[n], -limit), limit)
                for term in range(AFFINE_TERMS):
                    step[term] += solver[n, term] * residual
        for row in range(3):
            p, q, r = to_index[row, 0], to_index[row, 1], to_index[row, 2]
            for column in range(4):
                change = p * step[column] + q * step[4 + column] + r * step[8 + column]
                to_index[row, column] -= change
        if max(abs(step[3]), abs(step[7]), abs(step[11])) < _SETTLED_MM:
            break
    return correlation
