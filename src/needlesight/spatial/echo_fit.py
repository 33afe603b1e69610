"""Least squares for the end of a blurred line, which places the tip between voxels. Lengths are in cells.

    value² = (backdrop + LEVEL)² + (HEIGHT · end(n) · across(a) · along_beam(b))²

`end` is a Gaussian step that is half-way down at the tip. `along_beam` has a second bump for reverberation,
which would otherwise pull the tip away from the probe.
"""

import math

import numba
import numpy as np

N, A, B, SLOPE_A, SLOPE_B, HEIGHT, WIDTH_A, WIDTH_B, RINGING, LEVEL = range(10)
_SIZE = 10
_END_BLUR, _RING_GAP = 1.35, 2.6  # cells, and widths along the beam
_SPECKLE = 0.12  # of the echo


@numba.njit(cache=True, fastmath=True)
def fit_end(
    box: np.ndarray, backdrop: np.ndarray, noise: np.ndarray, first: int, start: np.ndarray, prior_sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton from `start`, which is also the prior's mean, over the slices from `first` to just past the tip.

    Returns the parameters and their information matrix.
    """
    p, row = start.copy(), np.empty(_SIZE)
    information = np.zeros((_SIZE, _SIZE))
    main, ring, offsets = np.empty(8), np.empty(8), np.empty(8)
    for _ in range(8):
        information[:], pull = 0.0, np.zeros(_SIZE)
        for n in range(max(first, round(p[N]) - 10, 0), min(round(p[N]) + 5, box.shape[0])):
            back = n - p[N]
            end = 0.5 * math.erfc(back / (_END_BLUR * math.sqrt(2)))
            end_slope = math.exp(-0.5 * (back / _END_BLUR) ** 2) / (_END_BLUR * math.sqrt(2 * math.pi))
            centre_a, centre_b = p[A] + p[SLOPE_A] * back, p[B] + p[SLOPE_B] * back
            trust = math.exp(min(back + 2, 0.0) / 4)  # the shaft bends and its brightness drifts
            low_b = min(max(round(centre_b) - 3, 0), box.shape[2] - 7)
            for j in range(7):
                offsets[j] = (low_b + j - centre_b) / p[WIDTH_B]
                main[j], ring[j] = math.exp(-0.5 * offsets[j] ** 2), math.exp(-0.5 * (offsets[j] - _RING_GAP) ** 2)
            for a in range(max(round(centre_a) - 3, 0), min(round(centre_a) + 4, box.shape[1])):
                u = (a - centre_a) / p[WIDTH_A]
                across = math.exp(-0.5 * u * u)
                for j in range(7):
                    v, along_beam = offsets[j], main[j] + p[RINGING] * ring[j]
                    beam_slope = (main[j] * v + p[RINGING] * ring[j] * (v - _RING_GAP)) / p[WIDTH_B]
                    tissue = max(backdrop[n, a, low_b + j] + p[LEVEL], 1e-6)
                    echo = p[HEIGHT] * end * across * along_beam
                    value = math.sqrt(tissue * tissue + echo * echo)
                    share = echo / value
                    row[A], row[B] = share * echo * u / p[WIDTH_A], share * p[HEIGHT] * end * across * beam_slope
                    row[N] = (
                        share * p[HEIGHT] * end_slope * across * along_beam - row[A] * p[SLOPE_A] - row[B] * p[SLOPE_B]
                    )
                    row[SLOPE_A], row[SLOPE_B], row[WIDTH_A], row[WIDTH_B] = (
                        row[A] * back,
                        row[B] * back,
                        row[A] * u,
                        row[B] * v,
                    )
                    row[HEIGHT], row[RINGING] = (
                        share * end * across * along_beam,
                        share * p[HEIGHT] * end * across * ring[j],
                    )
                    row[LEVEL] = tissue / value
                    miss = box[n, a, low_b + j] - value
                    weight = trust / (noise[n] ** 2 + (_SPECKLE * (share * echo + 0.25 * p[HEIGHT] * end * share)) ** 2)
                    for i in range(_SIZE):
                        weighted = weight * row[i]
                        pull[i] += weighted * miss
                        for k in range(_SIZE):
                            information[i, k] += weighted * row[k]
        for i in range(_SIZE):
            information[i, i] += 1 / prior_sd[i] ** 2
            pull[i] += (start[i] - p[i]) / prior_sd[i] ** 2
        step = np.linalg.solve(information, pull)
        largest = max(abs(step[N]), abs(step[A]), abs(step[B]))
        for i in range(_SIZE):
            p[i] += step[i] / max(largest, 1.0)
        p[WIDTH_A], p[WIDTH_B] = min(max(p[WIDTH_A], 0.6), 5.0), min(max(p[WIDTH_B], 0.5), 4.0)
        p[HEIGHT], p[RINGING] = max(p[HEIGHT], 0.05 * start[HEIGHT]), min(max(p[RINGING], 0.0), 1.5)
        if largest < 0.05:
            break
    return p, information
