"""The paper's measurement: a tube around the path, its voxels classified, and their centroid."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from needlesight.core import defaults
from needlesight.core.errors import InputError
from needlesight.core.volume import Volume
from needlesight.spatial.mixture import FEWEST_VALUES, Mixture, fit_mixture
from needlesight.spatial.observer import Observer, TipMeasurement
from needlesight.spatial.tube import Tube, tube

Method = Literal["profile", "paper"]
_SEGMENT_MM = 8.0  # of the path's polyline: at a curvature of 0.02 per mm it strays by 0.16 mm
_CLIPPED_SHARE = 0.05  # of a tube at its darkest value, past which that value is a clipped black
# A centroid about the predicted tip repeats the prediction's error, volume after volume. It is
# good to about 0.6 mm, but a filter that takes it so is steered off by bright tissue.
_CENTROID_SD_MM = 2.0
# Of the grey range. The paper gives no figure; run on, EM lets the needle swallow bright tissue.
_PAPER_TOLERANCE = 0.01


@dataclass(frozen=True)
class Settings:
    """How the tip is found in a volume.

    Args:
        method: `profile` follows the shaft's echo to its end. `paper` is the published centroid.
        tube_radius_mm: of the tube around the path, whose voxels are classified.
        tube_share: the part of the path, nearest the tip, that the tube covers.
        sphere_radius_mm: around the predicted tip, for the paper's centroid.
        weights: of that centroid, towards the front and against the beam.
    """

    method: Method = defaults.DEFAULT_METHOD
    tube_radius_mm: float = defaults.DEFAULT_TUBE_RADIUS_MM
    tube_share: float = defaults.DEFAULT_TUBE_SHARE
    sphere_radius_mm: float = defaults.DEFAULT_SPHERE_RADIUS_MM
    weights: tuple[float, float] = defaults.DEFAULT_WEIGHTS

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            methods = ", ".join(get_args(Method))
            raise InputError(f"method must be one of {methods}, got {self.method!r}")
        for name, most in (("tube_radius_mm", 30), ("tube_share", 1), ("sphere_radius_mm", 30)):
            value = getattr(self, name)
            if not 0 < value <= most:
                raise InputError(f"{name} must be above 0 and at most {most}, got {value}")
        if len(self.weights) != 2 or not all(0 <= weight < math.inf for weight in self.weights):
            raise InputError(f"weights must be two numbers from 0, got {self.weights}")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The tube around a polyline in a box cut from a volume. It is classified when first asked."""

    box: Volume
    path_mm: np.ndarray
    settings: Settings

    @cached_property
    def tube(self) -> Tube:
        """The voxels that are classified."""
        return tube(self.box, self.path_mm, self.settings.tube_radius_mm)

    @cached_property
    def mixture(self) -> Mixture | None:
        """None if the tube is empty, or all of one grey."""
        values = self.tube.values
        if len(values) < FEWEST_VALUES:
            return None
        if self.settings.method == "paper":
            return fit_mixture(values, _PAPER_TOLERANCE)
        # Fluid and the outside of a fan are clipped to black. EM would take that spike alone for
        # the background.
        lit = values > values.min()
        if FEWEST_VALUES < np.count_nonzero(lit) < (1 - _CLIPPED_SHARE) * len(values):
            values = values[lit]
        return fit_mixture(values)

    @cached_property
    def needle_mm(self) -> np.ndarray:
        """The centres of the voxels classed as needle."""
        if self.mixture is None:
            return np.empty((0, 3))
        return self.box.to_mm(self.tube.indices[self.mixture.is_needle(self.tube.values)])

    def shifted(self, shift_mm: np.ndarray) -> Segmentation:
        """The same voxels, this much further along."""
        return Segmentation(self.box.shifted(shift_mm), self.path_mm + shift_mm, self.settings)


def tube_path(observer: Observer, settings: Settings) -> np.ndarray:
    """The polyline, in mm, along the part of the shaft that is classified."""
    length_mm = settings.tube_share * max(observer.shaft.length, 0)
    segments = int(length_mm / _SEGMENT_MM) + 1
    behind_tip_mm = np.arange(segments, -1, -1) * (length_mm / segments)
    return observer.path(observer.shaft.length - behind_tip_mm)


def centroid_tip(
    needle_mm: np.ndarray, observer: Observer, settings: Settings
) -> TipMeasurement | None:
    """The paper's tip: a weighted centroid of the needle's voxels near the predicted one."""
    offsets = needle_mm - observer.tip
    offsets = offsets[np.square(offsets).sum(1) <= settings.sphere_radius_mm**2]
    if not len(offsets):
        return None
    front_weight, beam_weight = settings.weights
    beam = observer.setup.beam_at(observer.tip)
    weights = offsets @ (front_weight * observer.heading - beam_weight * beam)
    # The paper's weights can be negative. Clipped at 0 they would keep only what lies ahead of the
    # predicted tip, and so push it forward in every volume. They are shifted instead.
    weights = weights - weights.min() + 1e-9
    centroid_mm = observer.tip + weights @ offsets / weights.sum()
    return TipMeasurement(centroid_mm, _CENTROID_SD_MM**2 * np.eye(3))
