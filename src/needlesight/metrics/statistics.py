"""Intervals and paired tests. Frames of one recording are alike, so the recording is the unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

_RESAMPLES = 4000


@dataclass(frozen=True)
class Figure:
    """A mean over `count` frames. One recording gives no interval."""

    value: float | None
    count: int
    low: float | None = None
    high: float | None = None


def mean_over(values: Sequence[float | None] | np.ndarray, recordings: Sequence[str]) -> Figure:
    """With a 95% interval from resampling whole recordings. None and NaN do not apply, and are left out."""
    numbers = np.array(values, float)
    applies = ~np.isnan(numbers)
    if not applies.any():
        return Figure(None, 0)
    groups = np.unique(np.array(recordings)[applies], return_inverse=True)[1]
    sums, counts = np.bincount(groups, numbers[applies]), np.bincount(groups)
    figure = float(sums.sum() / counts.sum()), int(counts.sum())
    if len(counts) < 2:
        return Figure(*figure)
    drawn = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    return Figure(*figure, *np.percentile(sums[drawn].sum(1) / counts[drawn].sum(1), (2.5, 97.5)).tolist())


def paired_p(differences: Sequence[float], groups: Sequence[object]) -> float | None:
    """Two-sided, by flipping the sign of each group's sum. On single frames that pass or fail it is McNemar's test."""
    if len(set(groups)) < 2:
        return None
    sums = np.bincount(np.unique(np.array(groups), return_inverse=True)[1], differences)
    changed = sums[sums != 0]
    if len(changed) < 2:
        return 1.0
    test = stats.permutation_test((changed,), np.sum, permutation_type="samples", batch=100, random_state=0)
    return float(test.pvalue)
