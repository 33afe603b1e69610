"""Finding what may be a needle in one volume, by its shape alone.

Vessels and the edges of folds have that shape too, so the result is a suggestion, never a tip.
Bright points are tried in every direction, as in a Hough transform, and the most line-like are
then followed to their ends.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from needlesight.core.insertion import Setup, frame_along
from needlesight.core.volume import Volume
from needlesight.spatial import ridge
from needlesight.spatial.interpolation import straighten
from needlesight.spatial.matching import pooled
from needlesight.spatial.search_box import CELL_MM

# Lengths are in cells, which are the tracker's own or the voxels, whichever are larger.
_SMOOTHING = 0.8  # takes out speckle, and leaves a needle's echo
_SURROUND = 9  # the side of the cube that a bright point must outshine
_SEEDS = 150  # bright points for each million cells, and at least
_DIRECTIONS = 120  # about 13° apart
_ALONG = np.arange(-6, 7, 2)  # where a trial line is sampled; a bent needle is straight this far
_RING_RADIUS = 4.0  # of the eight parallel lines that it must outshine: clear of a needle's echo
_FOLLOWED_SEEDS = 12
_FOLLOWED_ALONG = np.arange(-60, 61)
_FOLLOWED_ASIDE = 8  # for the bend, and the error of the seed's direction
_SWERVE_SHARE = 0.5  # of the tissue's contrast: the cost of each step aside
_FEWEST_CELLS = 8  # twice a blob's width


@dataclass(frozen=True, eq=False)
class LineCandidate:
    """The most needle-like line in a volume.

    Attributes:
        points_mm: along it. They start at the end nearer the volume's faces, as a needle would.
        evidence: its contrast over that of the tissue's own lines, summed over its cells.
    """

    points_mm: np.ndarray
    evidence: float


def find_line(volume: Volume, setup: Setup) -> LineCandidate | None:
    """None if no line stands out. The set-up gives the beam's direction."""
    cells = pooled(volume.as_float32(), CELL_MM)
    if cells is None:
        return None
    cell_mm = max(CELL_MM, float(np.median(cells.spacing)))
    smooth = ndimage.gaussian_filter(cells.voxels, _SMOOTHING * cell_mm / cells.spacing[::-1])
    smoothed = Volume(smooth, cells.origin, cells.axes)
    seeds_mm = _bright_points(smoothed, cell_mm)
    if not len(seeds_mm):
        return None
    directions = _hemisphere(_DIRECTIONS)
    contrasts = np.array([_contrasts(smoothed, seeds_mm, way, cell_mm) for way in directions])
    best_contrasts = contrasts.max(0)
    # Most seeds are tissue. In clear fluid they have no contrast, and the needle sets the scale.
    tissue_contrast = max(float(np.median(best_contrasts)), 0.25 * float(best_contrasts.max()))
    if tissue_contrast <= 0:
        return None
    candidates = []
    for seed in np.argsort(-best_contrasts)[:_FOLLOWED_SEEDS]:
        direction = directions[contrasts[:, seed].argmax()]
        steps_mm = cell_mm * frame_along(direction, setup.beam_at(seeds_mm[seed]))
        if candidate := _followed(cells, seeds_mm[seed], steps_mm, tissue_contrast):
            candidates.append(candidate)
    return max(candidates, key=lambda candidate: candidate.evidence, default=None)


def _bright_points(volume: Volume, cell_mm: float) -> np.ndarray:
    """The local peaks that most outshine their surroundings, in mm."""
    sides = np.maximum(np.rint(_SURROUND * cell_mm / volume.spacing[::-1]), 3).astype(int)
    contrast = volume.voxels - ndimage.uniform_filter(volume.voxels, sides)
    is_peak = (contrast == ndimage.maximum_filter(contrast, 3)) & (contrast > 0)
    count = math.ceil(_SEEDS * max(contrast.size / 1e6, 1))
    brightest = np.argsort(-contrast[is_peak])[:count]
    return volume.to_mm(np.argwhere(is_peak)[brightest, ::-1])


def _hemisphere(count: int) -> np.ndarray:
    """Evenly spread unit vectors, on a Fibonacci spiral."""
    heights = (np.arange(count) + 0.5) / count
    turns = np.pi * (3 - math.sqrt(5)) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])


def _contrasts(
    volume: Volume, seeds_mm: np.ndarray, direction: np.ndarray, cell_mm: float
) -> np.ndarray:
    """By how much a short line through each seed outshines the brightest parallel one around it.

    A sheet is as bright as one of those, and a blob leaves the line's median dark.
    """
    angles = np.arange(8) * np.pi / 4
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame_along(direction)[:, :2].T
    lines = np.vstack([np.zeros(3), _RING_RADIUS * ring])[:, None] + np.outer(_ALONG, direction)
    indices = volume.to_index(seeds_mm[:, None, None] + cell_mm * lines)
    values = ndimage.map_coordinates(volume.voxels, indices.T[::-1], order=0, mode="nearest").T
    return np.median(values[:, 0], axis=1) - values[:, 1:].mean(2).max(1)


def _followed(
    volume: Volume, seed_mm: np.ndarray, steps_mm: np.ndarray, tissue_contrast: float
) -> LineCandidate | None:
    """The best chain of cells near a line. `steps_mm` has a cell's sides, the last along it."""
    centres_mm = seed_mm + np.outer(_FOLLOWED_ALONG, steps_mm[:, 2])
    box = straighten(volume, centres_mm, steps_mm, _FOLLOWED_ASIDE + ridge.MARGIN)
    gain = ridge.ridges(box) / np.float32(tissue_contrast) - 1

    n, a, b = np.indices(gain.shape)
    aside = np.stack([b, a], axis=-1) - _FOLLOWED_ASIDE
    points_mm = centres_mm[n] + aside @ steps_mm[:, :2].T
    # The box repeats the volume's faces, which would draw any point on one out into a line.
    gain[_inside_by_mm(volume, points_mm) < 0] = -gain.size

    run = tuple(ridge.best_run(gain, np.zeros_like(gain), _SWERVE_SHARE).T)
    if len(run[0]) < _FEWEST_CELLS:
        return None
    # A blurred line ends where it has faded to half, however far it then outshines the tissue.
    contrasts = gain[run] + 1
    bright = np.flatnonzero(contrasts >= np.median(contrasts) / 2)
    line_mm = points_mm[run][bright[0] : bright[-1] + 1]
    along = np.linspace(-1, 1, len(line_mm))
    curve_mm = np.vander(along, 3) @ np.polyfit(along, line_mm, 2)
    first_inside_mm, last_inside_mm = _inside_by_mm(volume, curve_mm[[0, -1]])
    if last_inside_mm < first_inside_mm:
        curve_mm = curve_mm[::-1]
    return LineCandidate(curve_mm, float(gain[run].sum()))


def _inside_by_mm(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    """Each point's distance from the nearest face; negative outside."""
    indices = volume.to_index(points_mm)
    return (np.minimum(indices, volume.last_index - indices) / volume.per_mm).min(-1)
