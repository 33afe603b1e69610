"""Small positive definite systems, for compiled code. Numba's own take far longer to compile."""

import math

import numba
import numpy as np

_LEAST_PIVOT = 1e-30  # rounding can take a singular matrix's pivot below 0


@numba.njit(cache=True, error_model="numpy")
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower triangular L with L Lᵀ = `matrix`. Only the lower triangle is read."""
    root = np.zeros(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            root[i, j] = math.sqrt(max(rest, _LEAST_PIVOT)) if i == j else rest / root[j, j]
    return root


@numba.njit(cache=True, error_model="numpy")
def solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The x with `matrix` x = `vector`. Only the lower triangle is read."""
    root = cholesky(matrix)
    size = len(vector)
    x = np.zeros(size)
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= root[i, k] * x[k]
        x[i] = rest / root[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            x[i] -= root[k, i] * x[k]
        x[i] /= root[i, i]
    return x


@numba.njit(cache=True)
def kalman_update(
    mean: np.ndarray, covariance: np.ndarray, first: int, innovation: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance after a direct measurement of the entries from `first` on.

    `noise` is the measurement's covariance. The update is in Joseph's form.
    """
    size, count = len(mean), len(innovation)
    spread = noise.copy()  # of the innovation
    for m, n in np.ndindex(count, count):
        spread[m, n] += covariance[first + m, first + n]
    gain = np.empty((size, count))
    row = np.empty(count)
    mean = mean.copy()
    for i in range(size):
        for m in range(count):
            row[m] = covariance[i, first + m]
        solved = solve(spread, row)
        for m in range(count):
            gain[i, m] = solved[m]
            mean[i] += solved[m] * innovation[m]
    updated = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            value = covariance[i, j]
            for m in range(count):
                value -= gain[i, m] * covariance[j, first + m]
                value -= gain[j, m] * covariance[i, first + m]
                for n in range(count):
                    value += gain[i, m] * spread[m, n] * gain[j, n]
            updated[i, j] = updated[j, i] = value
    return mean, updated
