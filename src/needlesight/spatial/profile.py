"""The default measurement: follow the shaft to where its echo ends, or say that there is none."""

import math
from statistics import fmean

import numba
import numpy as np

from needlesight.core.volume import Volume
from needlesight.spatial import echo_fit as fit
from needlesight.spatial import ridge
from needlesight.spatial.background import Background, BackgroundModel
from needlesight.spatial.linear_algebra import solve
from needlesight.spatial.observer import TipMeasurement
from needlesight.spatial.search_box import SHAFT_CELLS, TISSUE_CELLS, SearchBox

# Following the shaft. Gains and costs are in deviations of the background's error.
_SHAFT_SHARE = 0.25  # of the clearest cell's contrast, past which a cell counts for the shaft
_MOST_GAIN = 2.5  # for one cell, which favours length over glare
_PRIOR_WEIGHT = 0.7
_SWERVE_COST = 1.0
_FEWEST_CELLS = 3
_INDEPENDENT_CELLS = 10  # of shaft that count as one piece of evidence
_MOST_PIECES = 3
_SIGNIFICANCE = 3.0  # by which a shaft must stand out
_FIRST_SIGNIFICANCE = 4.5  # for a first sight, or one after a miss

# Fitting its end.
_SHOWN_FROM_MM = 1.0  # past the entry: nothing says that the needle shows before it
_SLOPE_SD = 0.05  # of the shaft in the box, where the filter knows the heading
_UNSURE_SLOPE_SD = 0.15
_DIRECTION_CELLS = 7  # of shaft, the fewest that show a heading
_SD_FLOOR = np.array([0.15, 0.15, 0.45])  # cells along the box's axes: no echo is quite the model's
# The fit takes its cells as independent, but they share speckle, and anatomy too where that was
# not taken away. These factors on its deviation allow for each.
_SHARED_SPECKLE = 2.0
_SHARED_ANATOMY = 4.0
_UNIT = np.eye(fit.SIZE)

# Refusing an end.
_FAINTEST_SHARE = 0.4  # of the needle's recent brightness
_PAST_END_CELLS = (2, 5)  # where the blur of a true end has died away
_GOES_ON_SHARE = 0.25  # of the shaft's echo, that is too much to find there
_GOES_ON_SDS = 2.5  # of the background's error, so that speckle does not count
_IMAGED_CELLS = 2  # past the tip, that must lie in the image
_FEWEST_LIT = 14  # of the 27 voxels there, or it is the blank outside a fan
_FLUID_SHARE = 0.2  # of the needle's brightness, under which the background is fluid


def profile_tip(volume: Volume, search: SearchBox, model: BackgroundModel) -> TipMeasurement | None:
    """The end of the needle's echo in a uint8 or float32 volume, or None if it is not clear."""
    observer = search.observer
    box = search.resample(volume)
    background = model.background(search, box)
    run = _shaft(box, background, search)
    if run is None:
        return None
    fitted, information = _fit_end(box, background, search, run)
    if not 0 <= fitted[fit.N] < len(box) - TISSUE_CELLS + 1:
        return None
    if fitted[fit.HEIGHT] < _FAINTEST_SHARE * observer.contrast:
        return None
    if _echo_goes_on(box, background, fitted):
        return None
    tip_mm = search.to_mm(fitted[fit.N], fitted[fit.A], fitted[fit.B])
    ahead_mm = tip_mm + _IMAGED_CELLS * search.cell_mm * observer.heading
    around_shaft = box[run[-SHAFT_CELLS:, 0]]
    in_fluid = around_shaft.sum() < _FLUID_SHARE * fitted[fit.HEIGHT] * around_shaft.size
    if not _is_imaged(volume, ahead_mm, in_fluid):
        return None

    unexplained = min(background.noise[run[-1, 0]] / background.tissue_sd, 1)
    inflation = _SHARED_SPECKLE + _SHARED_ANATOMY * unexplained**2
    variances = np.array([solve(information, _UNIT[each])[each] for each in (fit.B, fit.A, fit.N)])
    variances_mm = search.cell_mm**2 * (inflation**2 * variances + _SD_FLOOR**2)
    direction = None
    if observer.by_hand and len(run) >= _DIRECTION_CELLS:
        direction = search.axes @ (fitted[fit.SLOPE_B], fitted[fit.SLOPE_A], 1)
    return TipMeasurement(
        tip_mm=tip_mm,
        covariance=search.axes * variances_mm @ search.axes.T,
        direction=direction,
        contrast=float(fitted[fit.HEIGHT]),
    )


def _shaft(box: np.ndarray, background: Background, search: SearchBox) -> np.ndarray | None:
    """The (n, a, b) of the likeliest shaft's cells up to its tip, if it is more than chance."""
    significance, gain = _gains(ridge.ridges(box - background.values), background.noise)
    run = ridge.best_run(gain, search.end_cost(_PRIOR_WEIGHT), _SWERVE_COST)
    if len(run) < _FEWEST_CELLS or run[-1, 0] >= len(box) - TISSUE_CELLS:
        return None
    pieces = min(max(len(run) / _INDEPENDENT_CELLS, 1), _MOST_PIECES)
    evidence = _mean_near_tip(significance, run) * math.sqrt(pieces)
    followed = search.observer.contrast > 0 and not search.observer.misses
    if evidence < (_SIGNIFICANCE if followed else _FIRST_SIGNIFICANCE):
        return None
    run[:, 1:] += ridge.MARGIN
    return run


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _gains(contrast: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's contrast in deviations of its slice's `noise`, and what it adds to a shaft."""
    slices, side, _ = contrast.shape
    significance = np.empty(contrast.shape, np.float32)
    clearest = 0.0  # the contrast of the most significant cell
    highest = 0.0
    for n, a, b in np.ndindex(slices, side, side):
        significance[n, a, b] = contrast[n, a, b] / noise[n]
        if significance[n, a, b] > highest:
            highest = float(significance[n, a, b])
            clearest = float(contrast[n, a, b])
    gain = np.empty(contrast.shape, np.float32)
    for n, a, b in np.ndindex(slices, side, side):
        threshold = max(_SHAFT_SHARE * clearest / noise[n], 1.0)
        gain[n, a, b] = min(max(float(significance[n, a, b]) - threshold, -_MOST_GAIN), _MOST_GAIN)
    return significance, gain


@numba.njit(cache=True)
def _mean_near_tip(cells: np.ndarray, run: np.ndarray) -> float:
    count = min(len(run), SHAFT_CELLS)
    total = 0.0
    for row in range(len(run) - count, len(run)):
        total += cells[run[row, 0], run[row, 1], run[row, 2]]
    return total / count


def _fit_end(
    box: np.ndarray, background: Background, search: SearchBox, run: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    observer = search.observer
    last_slice = int(run[-1, 0])
    noise = background.noise[last_slice]
    power = _mean_near_tip(box, run) ** 2 - _mean_near_tip(background.values, run) ** 2
    height = math.sqrt(max(power, noise**2))
    a, b = map(fmean, run[-4:, 1:].T.tolist())
    slope_sd = _UNSURE_SLOPE_SD if observer.by_hand or observer.misses else _SLOPE_SD
    priors = np.empty((fit.SIZE, 2))  # a mean and a deviation for each parameter
    priors[fit.N] = last_slice, 2.0
    priors[fit.A] = a, 1.0
    priors[fit.B] = b, 1.0
    priors[fit.SLOPE_A] = priors[fit.SLOPE_B] = 0.0, slope_sd
    priors[fit.HEIGHT] = height, height
    priors[fit.WIDTH_A] = 1.5, 0.2
    priors[fit.WIDTH_B] = 1.0, 0.15
    priors[fit.RINGING] = 0.3, 0.3
    priors[fit.LEVEL] = 0.0, noise
    start, prior_sd = priors.T.copy()

    first_slice = background.first_slice
    if not observer.by_hand:
        entered = int(search.along_mm.searchsorted(_SHOWN_FROM_MM - observer.shaft.length))
        first_slice = max(first_slice, entered)
    first_slice = min(first_slice, last_slice + 1 - _FEWEST_CELLS)
    return fit.fit_end(box, background.values, background.noise, first_slice, start, prior_sd)


def _echo_goes_on(box: np.ndarray, background: Background, fitted: np.ndarray) -> bool:
    """A shaft that only dims, as it does where it tilts from the beam, can pass for an end."""
    n, a, b = (round(fitted[index]) for index in (fit.N, fit.A, fit.B))
    if not (0 <= a < box.shape[1] and 0 <= b < box.shape[2]):
        return True  # the fit has run away from the shaft
    past = slice(n + _PAST_END_CELLS[0], n + _PAST_END_CELLS[1])
    value = fmean(box[past, a, b].tolist())
    tissue = fmean(background.values[past, a, b].tolist())
    stands_out = value - tissue > _GOES_ON_SDS * background.noise[past.start]
    return bool(stands_out and value**2 - tissue**2 > (_GOES_ON_SHARE * fitted[fit.HEIGHT]) ** 2)


def _is_imaged(volume: Volume, point_mm: np.ndarray, in_fluid: bool) -> bool:
    """A shaft that ends at the volume's face, or at the edge of a fan, has its tip out of sight."""
    index = [round(value) for value in volume.to_index(point_mm).tolist()[::-1]]
    if not all(0 <= value < size for value, size in zip(index, volume.voxels.shape, strict=True)):
        return False
    # In fluid all is black, and black ahead of the tip says nothing.
    if in_fluid:
        return True
    k, j, i = (max(value - 1, 0) for value in index)
    return bool(np.count_nonzero(volume.voxels[k : k + 3, j : j + 3, i : i + 3]) >= _FEWEST_LIT)
