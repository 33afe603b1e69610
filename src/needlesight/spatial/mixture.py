"""Two Gaussians, background and needle, fitted to intensities by EM on their histogram."""

import math
from typing import NamedTuple

import numba
import numpy as np

_BINS = 256
_START_SHARE = 0.03  # EM starts with the brightest voxels, about the needle's share of a tube, as the needle


class Mixture(NamedTuple):
    needle_share: float
    background_mean: float
    background_sd: float
    needle_mean: float
    needle_sd: float

    def is_needle(self, values: np.ndarray) -> np.ndarray:
        """Bayes' rule. A wide needle class also wins in the dark tail, which is shadow, so that is left out."""
        needle = ((values - self.needle_mean) / self.needle_sd) ** 2
        background = ((values - self.background_mean) / self.background_sd) ** 2
        prior = math.log(self.needle_share * self.background_sd / ((1 - self.needle_share) * self.needle_sd))
        return ((needle - background < 2 * prior) | (values > self.needle_mean)) & (values > self.background_mean)


def fit_mixture(values: np.ndarray, tolerance: float = 1e-4) -> Mixture | None:
    """Iterates until no parameter moves by `tolerance` of the intensity range. None if the values do not vary."""
    if len(values) < 20 or (low := float(values.min())) == (high := float(values.max())):
        return None
    # Whole numbers get a bin each where they fit, so that for 8-bit volumes this is EM on the voxels themselves.
    whole = 16 < high - low < _BINS and not (values[:64] % 1).any()
    width = 1.0 if whole else (high - low) / (_BINS - 1)
    share, mean0, sd0, mean1, sd1 = _em(values, low, width, tolerance)
    if mean1 < mean0:
        share, mean0, sd0, mean1, sd1 = 1 - share, mean1, sd1, mean0, sd0
    return Mixture(share, low + mean0 * width, sd0 * width, low + mean1 * width, sd1 * width)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _em(values: np.ndarray, low: float, width: float, tolerance: float) -> tuple[float, float, float, float, float]:
    counts = np.zeros(_BINS)
    for value in values:
        counts[int((value - low) / width + 0.5)] += 1
    needle = np.zeros(_BINS)  # each bin's responsibility
    brighter = 0.0
    for level in range(_BINS - 1, 0, -1):
        needle[level] = brighter < _START_SHARE * len(values)
        brighter += counts[level]
    share = mean0 = sd0 = mean1 = sd1 = 0.0
    for _ in range(500):
        n0 = n1 = 1e-9
        sum0 = sum1 = square0 = square1 = 0.0
        for level in range(_BINS):
            of1 = counts[level] * needle[level]
            of0 = counts[level] - of1
            n0, sum0, square0 = n0 + of0, sum0 + of0 * level, square0 + of0 * level * level
            n1, sum1, square1 = n1 + of1, sum1 + of1 * level, square1 + of1 * level * level
        before = (share * _BINS, mean0, sd0, mean1, sd1)
        share, mean0, mean1 = n1 / (n0 + n1), sum0 / n0, sum1 / n1
        # The floor stops a class from collapsing onto one level, such as saturation.
        sd0, sd1 = math.sqrt(max(square0 / n0 - mean0**2, 1.0)), math.sqrt(max(square1 / n1 - mean1**2, 1.0))
        change = max(abs(share * _BINS - before[0]), abs(mean0 - before[1]), abs(sd0 - before[2]))
        if max(change, abs(mean1 - before[3]), abs(sd1 - before[4])) < tolerance * _BINS:
            break
        prior = math.log(n0 * sd1 / (n1 * sd0))
        for level in range(_BINS):
            against = prior + 0.5 * (((level - mean1) / sd1) ** 2 - ((level - mean0) / sd0) ** 2)
            # exp(against), written so that the loop vectorises: the library's exp costs ten times all the rest.
            t = min(max(against, -30.0), 30.0) / 128
            needle[level] = 1 / (1 + (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t / 24)))) ** 128)
    return share, mean0, sd0, mean1, sd1
