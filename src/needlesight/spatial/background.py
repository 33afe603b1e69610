"""What the tissue would look like without the needle, from volumes taken before it got there.

Earlier volumes are moved with the tissue, and count only as far as they explain the present one.
"""

from collections import deque
from typing import NamedTuple

import numba
import numpy as np

from needlesight.core.volume import Volume
from needlesight.spatial.linear_algebra import solve
from needlesight.spatial.observer import Observer
from needlesight.spatial.robust import robust_sd
from needlesight.spatial.search_box import SHAFT_CELLS, SearchBox

_ECHO_ENDS_MM = 1.0  # past the tip, where its echo has died away
_COPY_EVERY_MM = 2.5  # of advance
_COPY_AHEAD_MM = 20.0
_COPY_MARGIN_MM = 7.0
_KEPT_COPIES = 48  # 120 mm, a long needle's worth
_FEWEST_SLICES = 5  # of a copy, to regress on
_SAMPLE_EVERY = 13  # cells, for the tissue's statistics: a prime, so as not to follow the rows
_LEAST_SD_SHARE = 0.02  # of the box's brightest echo, since a black background has no deviation
_LEAST_NOISE_SHARE = 0.1  # of the tissue's deviation, that is taken to remain however good the fit
_NEEDLE_SDS = 2.5  # above the fit, past which a cell is left out of it
_DAMPING = 1e-3  # of the tissue's variance, on each term but the level
_SD_PER_MEAN_SIZE = 1.25  # for a Gaussian
_TERMS = 5  # level, gain, and a shift along each axis


class Background(NamedTuple):
    """The tissue at the cells of a search box, in grey levels."""

    values: np.ndarray
    noise: np.ndarray  # their error in each slice
    tissue_sd: float  # the error of a flat guess
    first_slice: int = 0  # those before it have had an earlier needle taken away with the tissue


class _Copy(NamedTuple):
    clear_from_mm: float  # the distance along the path from which it holds no needle
    volume: Volume


class BackgroundModel:
    """Small copies of the tissue ahead of the tip, kept in the first volume's frame.

    `first_to_now` is the 4 × 4 affine from there to the present volume, or None in still tissue.
    """

    def __init__(self, first_to_now: np.ndarray | None = None) -> None:
        self.first_to_now = first_to_now
        self._copies: deque[_Copy] = deque(maxlen=_KEPT_COPIES)

    @property
    def is_empty(self) -> bool:
        """As it is for the first volume."""
        return not self._copies

    def remember(self, volume: Volume, observer: Observer) -> None:
        """Keep what lies ahead of the tip, if that has moved on since the last copy."""
        clear_from_mm = observer.shaft.length + _ECHO_ENDS_MM
        if self._copies and clear_from_mm < self._copies[-1].clear_from_mm + _COPY_EVERY_MM:
            return
        ahead_mm = observer.tip + np.outer((0, _COPY_AHEAD_MM), observer.heading)
        copy = volume.around(ahead_mm, _COPY_MARGIN_MM, volume.voxels.dtype)
        if copy is None:
            return
        if self.first_to_now is not None:
            copy = copy.moved(np.linalg.inv(self.first_to_now))
        self.keep(copy, observer.shaft.length)

    def keep(self, copy: Volume, depth_mm: float) -> None:
        """`copy` is in the first volume's frame, from when the tip was `depth_mm` deep."""
        self._copies.append(_Copy(depth_mm + _ECHO_ENDS_MM, copy))

    def background(self, search: SearchBox, box: np.ndarray) -> Background:
        """For the values `box`. Their mean stands in where nothing is remembered."""
        sample = box.ravel()[::_SAMPLE_EVERY]
        level = float(sample.sum()) / len(sample)
        least_sd = max(_LEAST_SD_SHARE * (float(box.max()) - level), 1e-6)
        tissue_sd = max(robust_sd(sample - level), least_sd)
        flat = Background(np.full_like(box, level), np.full(len(box), tissue_sd), tissue_sd)
        if self.is_empty:
            return flat

        depth_mm = search.observer.shaft.length
        start_mm, copy = self._copy_clear_of(depth_mm - SHAFT_CELLS * search.cell_mm)
        end_mm = start_mm + _COPY_AHEAD_MM + _COPY_MARGIN_MM / 2
        bounds_mm = start_mm - _COPY_MARGIN_MM, start_mm, end_mm
        first, first_clear, last = (depth_mm + search.along_mm).searchsorted(bounds_mm).tolist()
        # Once the tip is past the copy's start, what it has added since is enough to go by, and
        # the tissue behind would only mislead.
        if depth_mm <= start_mm + search.cell_mm:
            first = first_clear
        if last - first < _FEWEST_SLICES:
            return flat
        slices = slice(first, last)
        near = copy.for_sampling(search.centres_mm[slices], search.margin_mm)
        if near is None:
            return flat

        values, noise = flat.values, flat.noise
        earlier = search.resample(near, slices)
        values[slices], error = _regress(box[slices], earlier, level, tissue_sd)
        noise[slices] = max(error, _LEAST_NOISE_SHARE * tissue_sd)
        if first == first_clear:
            return Background(values, noise, tissue_sd)
        values[:first] = box[:first]
        return Background(values, noise, tissue_sd, first_slice=first_clear)

    def _copy_clear_of(self, depth_mm: float) -> _Copy:
        """The newest with no needle from this depth on, or else the oldest, moved to now."""
        clear = (copy for copy in reversed(self._copies) if copy.clear_from_mm <= depth_mm)
        copy = next(clear, self._copies[0])
        if self.first_to_now is None:
            return copy
        return copy._replace(volume=copy.volume.moved(self.first_to_now))


@numba.njit(cache=True, fastmath=True)
def _regress(
    now: np.ndarray, earlier: np.ndarray, level: float, tissue_sd: float
) -> tuple[np.ndarray, float]:
    """`now` as far as `earlier` and its gradient explain it, and the deviation of the rest.

    That takes up a change of gain, and a shift of under a cell.
    """
    slices, side, _ = now.shape
    terms = np.zeros(_TERMS)
    terms[0] = 1.0
    weights = np.zeros(_TERMS)
    weights[0] = level
    error = tissue_sd
    for _ in range(2):  # the second pass knows better which cells are needle
        normal = np.zeros((_TERMS, _TERMS))
        moments = np.zeros(_TERMS)
        total_size = 0.0
        count = 1e-9
        for n in range(1, slices - 1):  # one cell in six is plenty
            for a in range(1 + n % 2, side - 1, 2):
                for b in range(1 + n % 3, side - 1, 3):
                    terms[1] = earlier[n, a, b] - level
                    terms[2] = earlier[n + 1, a, b] - earlier[n - 1, a, b]
                    terms[3] = earlier[n, a + 1, b] - earlier[n, a - 1, b]
                    terms[4] = earlier[n, a, b + 1] - earlier[n, a, b - 1]
                    residual = now[n, a, b]
                    for i in range(_TERMS):
                        residual -= weights[i] * terms[i]
                    if residual >= _NEEDLE_SDS * error:
                        continue
                    total_size += abs(residual)
                    count += 1
                    for i in range(_TERMS):
                        moments[i] += terms[i] * now[n, a, b]
                        for j in range(_TERMS):
                            normal[i, j] += terms[i] * terms[j]
        normal[0, 0] += 1e-6
        for i in range(1, _TERMS):
            normal[i, i] += 1e-6 + _DAMPING * count * tissue_sd * tissue_sd
        weights = solve(normal, moments)
        error = _SD_PER_MEAN_SIZE * total_size / count

    out = np.empty(now.shape, np.float32)
    for n in range(slices):
        back, front = max(n - 1, 0), min(n + 1, slices - 1)
        for a in range(side):
            left, right = max(a - 1, 0), min(a + 1, side - 1)
            for b in range(side):
                above, below = max(b - 1, 0), min(b + 1, side - 1)
                value = weights[0] + weights[1] * (earlier[n, a, b] - level)
                value += weights[2] * (earlier[front, a, b] - earlier[back, a, b])
                value += weights[3] * (earlier[n, right, b] - earlier[n, left, b])
                value += weights[4] * (earlier[n, a, below] - earlier[n, a, above])
                out[n, a, b] = value
    return out, error
