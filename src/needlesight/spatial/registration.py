"""Measuring how the tissue around the tip has moved, by matching each volume to an earlier one."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from needlesight.core.insertion import frame_along
from needlesight.core.volume import Volume, transform_points
from needlesight.spatial import matching

_PATCH_MM = 7.5  # radius: small enough that tissue deforms about evenly across it
_SAMPLE_EVERY_MM = 1.2  # about a speckle's size, so that each sample tells something new
_CLEAR_MM = 2.0  # from the needle's line, past which its echo has died away
_FEWEST_SAMPLES = 100
_RENEW_MM = 5.0  # of the tip from a patch's centre, past which a new patch is cut
_RENEW_S = 2.5  # without a match, after which the tissue has changed for good
_NEAR_MM = 1.0  # the most motion between two volumes that the quick search follows
_FAR_MM = (4.7, 9.0)  # and the wide ones: quiet breathing needs only the first, at half the cost
_STRAIN_SD = 0.03  # holds the affine terms where the texture says little of them
_DAMPING = np.diag(np.tile([_STRAIN_SD**-2] * 3 + [1.0], 3))
_LEAST_CORRELATION = 0.4  # unrelated speckle gives under 0.2
_USUAL_SHARE = 0.9  # of the last correlation, to skip the wide search
_LEAST_SHARE = 0.6  # of the last correlation, to count at all
_CLEARLY_BETTER = 0.9  # of the unexplained variance: flat layers match anywhere along them


class Match(NamedTuple):
    """`affine` is 4 × 4, and takes a point in a patch's volume to the same tissue in another."""

    affine: np.ndarray
    correlation: float


class _Samples(NamedTuple):
    points_mm: np.ndarray
    values: np.ndarray
    gradients: np.ndarray  # per mm

    def thinned(self, step: int) -> _Samples:
        return _Samples(self.points_mm[::step], self.values[::step], self.gradients[::step])


class Patch:
    """Samples of the tissue around a point, without the needle and its shadow.

    `axes` has the columns: along the beam, across it, and along the needle.
    """

    def __init__(self, box: Volume, centre_mm: np.ndarray, axes: np.ndarray) -> None:
        self.centre_mm = centre_mm
        self._box = box
        self._axes = axes
        self._samples = self._sampled(box)
        self._offsets_mm = self._samples.points_mm - centre_mm
        values = self._samples.values
        self._sd = float(values.std()) if len(values) >= _FEWEST_SAMPLES else 0.0

    @property
    def has_texture(self) -> bool:
        """Whether there is anything to match. In fluid there is not."""
        return self._sd > 0

    def _sampled(self, box: Volume) -> _Samples:
        to_local = self._axes.T @ np.column_stack([box.axes, box.origin - self.centre_mm])
        strides = matching.steps_of(box, _SAMPLE_EVERY_MM)
        rows = matching.tissue_samples(box.voxels, to_local, strides, _PATCH_MM, _CLEAR_MM)
        return _Samples(box.to_mm(rows[:, :3]), rows[:, 3], rows[:, 4:] @ box.inverse_axes)

    @cached_property
    def _standardised(self) -> np.ndarray:
        return (self._samples.values - self._samples.values.mean()) / self._sd

    @cached_property
    def _solver(self) -> np.ndarray:
        """From the samples' residuals to a damped Gauss-Newton step of the affine's terms."""
        places = np.column_stack([self._offsets_mm, np.ones(len(self._offsets_mm))])
        gradients = self._samples.gradients / self._sd
        jacobian = (gradients[:, :, None] * places[:, None, :]).reshape(-1, matching.AFFINE_TERMS)
        return jacobian @ np.linalg.inv(jacobian.T @ jacobian + _DAMPING)

    @cached_property
    def _coarse_samples(self) -> _Samples:
        cells = matching.pooled(self._box, _SAMPLE_EVERY_MM) or self._box
        return self._sampled(cells).thinned(3)

    def match_near(self, volume: Volume, guess: np.ndarray) -> Match:
        """Refine a 4 × 4 affine that is good to about a voxel."""
        centre_mm = transform_points(guess, self.centre_mm)
        box = volume.for_sampling(centre_mm[None], _PATCH_MM + _NEAR_MM)
        if box is None:
            return Match(guess, 0.0)
        from_origin = guess[:3].copy()
        from_origin[:, 3] = centre_mm - box.origin
        to_index = box.inverse_axes @ from_origin
        correlation = matching.refine_affine(
            box.voxels, to_index, self._offsets_mm, self._standardised, self._solver
        )
        affine = guess.copy()
        affine[:3] = box.axes @ to_index
        affine[:3, 3] += box.origin - affine[:3, :3] @ self.centre_mm
        return Match(affine, correlation)

    def match_far(self, volume: Volume, guess: np.ndarray, reach_mm: float) -> Match:
        """Search over cells, then over voxels, and refine."""
        centre_mm = transform_points(guess, self.centre_mm)
        box = volume.around(centre_mm[None], _PATCH_MM + reach_mm)
        cells = matching.pooled(box, _SAMPLE_EVERY_MM) if box else None
        if box is None or cells is None or not len(self._coarse_samples.values):
            return Match(guess, 0.0)
        guess = _best_shifted(guess, self._coarse_samples, cells, reach_mm)
        guess = _best_shifted(guess, self._samples.thinned(2), box, _NEAR_MM)
        return self.match_near(volume, guess)


def _best_shifted(
    guess: np.ndarray, samples: _Samples, volume: Volume, reach_mm: float
) -> np.ndarray:
    """An affine, shifted by the whole number of voxels at which the samples match best."""
    exact = volume.to_index(transform_points(guess, samples.points_mm))
    indices = np.rint(exact).astype(np.int64)
    reach = np.ceil(reach_mm * volume.per_mm - 1e-3).astype(np.int64)
    shift = matching.best_shift(volume.voxels, indices, samples.values, reach)
    shifted = guess.copy()
    shifted[:3, 3] += volume.axes @ (shift + (indices - exact).mean(0))
    return shifted


class Registration:
    """Follows the tissue from volume to volume, with a new patch every few millimetres."""

    def __init__(self) -> None:
        self._patch: Patch | None = None
        self._match = Match(np.eye(4), 1.0)  # from the patch's volume to the last that matched
        self._matched_s = -math.inf
        self._first_to_patch = np.eye(4)
        self._patch_displacement_mm = np.zeros(3)
        self._displacement_mm = np.zeros(3)

    @property
    def first_to_last(self) -> np.ndarray:
        """The 4 × 4 affine of the tissue near the tip, from the first volume to the last."""
        return self._match.affine @ self._first_to_patch

    def measure(self, volume: Volume, time_s: float, tip_mm: np.ndarray) -> np.ndarray | None:
        """How far the tissue at the tip is from where it first lay, in mm; None if nothing matches.

        `tip_mm` is in the tissue's frame, which is that of the first volume.
        """
        if self._patch is None:
            return None
        match = self._best_match(self._patch, volume)
        if match is None:
            return None
        self._match = match
        self._matched_s = time_s
        point_mm = tip_mm + self._patch_displacement_mm
        if math.dist(point_mm, self._patch.centre_mm) > _PATCH_MM:  # the affine holds only inside
            point_mm = self._patch.centre_mm
        since_patch_mm = transform_points(match.affine, point_mm) - point_mm
        self._displacement_mm = self._patch_displacement_mm + since_patch_mm
        return self._displacement_mm

    def _best_match(self, patch: Patch, volume: Volume) -> Match | None:
        last = self._match
        best = patch.match_near(volume, last.affine)
        for reach_mm in _FAR_MM:
            if best.correlation >= _USUAL_SHARE * last.correlation:
                break
            far = patch.match_far(volume, last.affine, reach_mm)
            if 1 - far.correlation < _CLEARLY_BETTER * (1 - best.correlation):
                best = far
        least = _LEAST_CORRELATION
        if last.correlation < 1:  # 1 stands for a patch that has matched only itself
            least = max(least, _LEAST_SHARE * last.correlation)
        return best if best.correlation > least else None

    def renew(
        self,
        volume: Volume,
        time_s: float,
        tip_mm: np.ndarray,
        heading: np.ndarray,
        beam: np.ndarray,
    ) -> None:
        """Cut a new patch about the tip if the old one is left behind, or no longer matches."""
        centre_mm = tip_mm + self._displacement_mm + _RENEW_MM / 2 * heading
        stale = time_s - self._matched_s > _RENEW_S
        if self._patch and not stale:
            old_centre_mm = transform_points(self._match.affine, self._patch.centre_mm)
            if math.dist(centre_mm, old_centre_mm) < _RENEW_MM or self._matched_s != time_s:
                return
        box = volume.around(centre_mm[None], _PATCH_MM)
        patch = Patch(box, centre_mm, frame_along(heading, beam)) if box else None
        if patch is None or not patch.has_texture:
            return
        self._patch = patch
        self._matched_s = time_s
        self._first_to_patch = self.first_to_last
        self._patch_displacement_mm = self._displacement_mm
        self._match = Match(np.eye(4), 1.0 if stale else self._match.correlation)
