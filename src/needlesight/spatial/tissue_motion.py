"""The tissue's displacement at the tip over time: filtered at volumes, forecast between them."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

# Speckle wanders without taking the needle along: this far about its recent mean, and in all.
_STILL_SWING_MM = 0.7
_STILL_MM = 1.2
_SLIDING_SD_MM = 0.13  # of the needle about the speckle that surrounds it, on each axis
_WINDOW_S = 20.0  # a few breaths
_EVERY_S = 0.4  # fine enough to show their shape
_PERIODS_S = np.geomspace(2.4, 8.0, 48)[:, None, None]  # 25 to 7.5 breaths a minute
_DRIFTS_S = np.array([1.0, 3.0, 10.0])[:, None, None]  # correlation times of motion with no rhythm
_BREATHS_ALIKE = 3.0  # periods over which a rhythm keeps its phase
_BREATH_SMOOTHNESS = 1.3  # of the periodic kernel: lower allows a sharper peak
_ROUGHNESS = 0.01  # the share of the variance that no kernel explains
_NEWEST_WEIGHT = 0.25  # in the scatter, so that a move in a new direction is followed at once


class Displacement(NamedTuple):
    """Of the needle with its tissue, from where it lay in the first volume; covariance in mm²."""

    mean_mm: np.ndarray
    covariance: np.ndarray


_STILL = Displacement(np.zeros(3), np.zeros((3, 3)))


class _Processes(NamedTuple):
    """A Gaussian process for each kernel, along the first axis."""

    inverse_kernels: np.ndarray
    weights: np.ndarray  # of the regression
    scales: np.ndarray  # 3 × 3, in mm²
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class TissueMotion:
    """Recent displacements, as (time in s, millimetres). `after` leaves this one whole."""

    history: tuple[tuple[float, np.ndarray], ...] = ()
    moves: bool = False  # it has been seen to, at some time

    def after(self, time_s: float, displacement_mm: np.ndarray) -> TissueMotion:
        """With one more measured displacement."""
        kept = [entry for entry in self.history if time_s - _WINDOW_S < entry[0] < time_s]
        if len(kept) > 1 and kept[-1][0] - kept[-2][0] < _EVERY_S:
            kept.pop()
        moves = self.moves or math.hypot(*displacement_mm) > _STILL_MM
        if kept and not moves:
            axes_mm = zip(*(earlier_mm.tolist() for _, earlier_mm in kept), strict=True)
            mean_mm = [fmean(axis_mm) for axis_mm in axes_mm]
            moves = math.dist(displacement_mm, mean_mm) > _STILL_SWING_MM
        return TissueMotion((*kept, (time_s, displacement_mm)), moves)

    def at(self, time_s: float) -> Displacement:
        """At the last measurement's time, or any later one."""
        if not self.moves:
            return _STILL
        last_s, _ = self.history[-1]
        return self._filtered if time_s <= last_s else self._forecast(time_s)

    def range_along(self, direction: np.ndarray) -> float:
        """How far it has lately swung along a unit vector, in mm; 0 if it is still."""
        return float(np.ptp(self._swings_mm @ direction)) if self.moves else 0.0

    @cached_property
    def _times_s(self) -> np.ndarray:
        return np.array([time_s for time_s, _ in self.history])

    @cached_property
    def _displacements_mm(self) -> np.ndarray:
        return np.array([displacement_mm for _, displacement_mm in self.history])

    @cached_property
    def _mean_mm(self) -> np.ndarray:
        return self._displacements_mm.mean(0)

    @cached_property
    def _swings_mm(self) -> np.ndarray:
        return self._displacements_mm - self._mean_mm

    @cached_property
    def _filtered(self) -> Displacement:
        """A Wiener filter: a measurement counts only in directions where the tissue moves."""
        swings = self._swings_mm
        scatter = swings.T @ swings / len(swings)
        scatter += _NEWEST_WEIGHT * np.outer(swings[-1], swings[-1])
        variances, axes = np.linalg.eigh(scatter)
        gains = 1 - _SLIDING_SD_MM**2 / np.maximum(variances, _SLIDING_SD_MM**2)
        gain = axes * gains @ axes.T
        return Displacement(self._mean_mm + gain @ swings[-1], _SLIDING_SD_MM**2 * gain)

    @cached_property
    def _processes(self) -> _Processes:
        count = len(self._times_s)
        kernels = _kernels(self._times_s[:, None] - self._times_s) + _ROUGHNESS * np.eye(count)
        inverses = np.linalg.inv(kernels)
        weights = inverses @ self._swings_mm
        # The mean was taken from the same few samples, and so were the scales.
        scales = self._swings_mm.T @ weights / max(count - 3, 0.5)
        variances = np.trace(scales, axis1=1, axis2=2) + 1e-9
        log_evidence = -(count * np.log(variances) + np.linalg.slogdet(kernels).logabsdet) / 2
        evidence = np.exp(log_evidence - log_evidence.max())
        return _Processes(inverses, weights, scales, evidence / evidence.sum())

    def _forecast(self, time_s: float) -> Displacement:
        """The processes' forecasts, averaged by their probabilities."""
        inverses, weights, scales, probabilities = self._processes
        correlations = _kernels(time_s - self._times_s[None])
        forecasts_mm = (correlations @ weights)[:, 0]
        explained = (correlations @ inverses @ correlations.transpose(0, 2, 1)).ravel()
        swing_mm = probabilities @ forecasts_mm
        within = np.tensordot(probabilities * (1 + _ROUGHNESS - explained), scales, 1)
        between = (forecasts_mm - swing_mm).T * probabilities @ (forecasts_mm - swing_mm)
        return Displacement(self._mean_mm + swing_mm, within + between + self._filtered.covariance)


def _kernels(gaps_s: np.ndarray) -> np.ndarray:
    """The correlation over a matrix of time gaps, for each period and then for each drift."""
    cycles = gaps_s / _PERIODS_S
    out_of_phase = 2 * (np.sin(np.pi * cycles) / _BREATH_SMOOTHNESS) ** 2
    faded = (cycles / _BREATHS_ALIKE) ** 2 / 2
    drifted = np.abs(gaps_s) / _DRIFTS_S
    return np.exp(-np.concatenate([out_of_phase + faded, drifted]))
