"""From the network's outputs to detections, in the network's pixels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from needlesight.core import model
from needlesight.core.needle import PARALLEL_COSINE, Point
from needlesight.planar.detector import Detection
from needlesight.planar.evidence import probability_of
from needlesight.planar.shaft_fit import fit_shaft

_MOST_PEAKS = 4
# A track gains nothing from a further peak that is weaker than either of these.
_LEAST_SHARE = 1e-3  # of the best peak's odds
_LEAST_ODDS = 2e-3
_LARGEST_LOG_ODDS = 40
_PEAK_STATIONS = 3
PEAK_RADIUS_PX = 9.0  # tips nearer than this are the same answer
# A tip's deviations, in its expected errors along the shaft.
_ALONG_ERRORS = 1.25
_ASIDE_ERRORS = 0.5
_OVERRUN_SD_PX = 1.8  # scanners differ in how far an echo outruns the tip, which no frame shows


@dataclass(frozen=True)
class Candidates:
    """`lines`, `strips` and `context`, as `core.model` describes them."""

    lines: np.ndarray
    strips: np.ndarray
    context: np.ndarray | None = None

    @property
    def log_odds(self) -> np.ndarray:
        """Of a tip at each (line, station), against no needle."""
        return self.strips[:, model.TIP]


class _Peak(NamedTuple):
    odds: float
    shaft: tuple[Point, ...]
    tip_covariance: np.ndarray
    off_plane: float


def decode(candidates: Candidates, least_share: float = _LEAST_SHARE) -> list[Detection]:
    """The peaks of the belief, the likeliest first. There is always one, however unlikely.

    Those with under `least_share` of its odds are left out.
    """
    finder = _PeakFinder(candidates)
    peaks: list[_Peak] = []
    least_odds = 0.0
    while len(peaks) < _MOST_PEAKS and (peak := finder.take(least_odds)):
        peaks.append(peak)
        least_odds = max(least_share * peaks[0].odds, _LEAST_ODDS)
    peaks.sort(key=lambda peak: -peak.odds)
    total_odds = 1 + sum(peak.odds for peak in peaks)
    return [
        Detection(
            peak.shaft,
            peak.tip_covariance,
            probability=peak.odds / total_odds,
            tip_in_view=model.in_view(peak.shaft[-1]),
            off_plane=peak.off_plane,
        )
        for peak in peaks
    ]


class _PeakFinder:
    """Non-maximum suppression over all lines' stations. Points are complex, as x + iy."""

    def __init__(self, candidates: Candidates) -> None:
        lines, strips = self._lines, self._strips = candidates.lines, candidates.strips
        log_odds = candidates.log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        self._odds = np.exp(log_odds, dtype=float)
        self._directions = lines[:, 2:3] + 1j * lines[:, 3:4]
        self._tips_along = model.ALONG + strips[:, model.TIP_AHEAD]
        on_line = self._tips_along + 1j * strips[:, model.SHAFT_ASIDE]
        self._tips = lines[:, :1] + 1j * lines[:, 1:2] + self._directions * on_line

    def take(self, least_odds: float) -> _Peak | None:
        """The strongest peak that is left, unless it is too weak."""
        odds = self._odds
        smooth = odds[:, :-2] + 1.2 * odds[:, 1:-1] + odds[:, 2:]
        line, first = divmod(int(smooth.argmax()), smooth.shape[1])
        if smooth[line, first] < least_odds:
            return None
        core = np.s_[first : first + _PEAK_STATIONS]
        weights = odds[line, core] / odds[line, core].sum()
        at_peak = (self._strips[line, :, core] @ weights).tolist()
        tip_along = float(self._tips_along[line, core] @ weights)
        shaft = fit_shaft(self._lines[line], self._strips[line], tip_along)

        # Several lines may be the same shaft. Then they share the peak.
        direction = complex(self._directions[line, 0])
        offsets = (self._tips - complex(*shaft[-1])) / direction
        parallel = (self._directions / direction).real > PARALLEL_COSINE
        members = parallel & (np.abs(offsets) < PEAK_RADIUS_PX)
        members[line, core] = True
        member_odds = odds[members]
        odds[members] = 0

        error_px = math.exp(min(at_peak[model.TIP_ERROR], 10))
        covariance = _tip_covariance(offsets[members], member_odds, error_px, direction)
        off_plane = probability_of(at_peak[model.OFF_PLANE])
        return _Peak(float(member_odds.sum()), shaft, covariance, off_plane)


def _tip_covariance(
    offsets: np.ndarray, odds: np.ndarray, error_px: float, direction: complex
) -> np.ndarray:
    """The spread of the stations' tips, along and aside, on top of each one's expected error."""
    weights = odds / odds.sum()
    along = float(weights @ offsets.real**2) + (_ALONG_ERRORS * error_px) ** 2
    along += _OVERRUN_SD_PX**2
    aside = float(weights @ offsets.imag**2) + (_ASIDE_ERRORS * error_px) ** 2
    dx, dy = direction.real, direction.imag
    xy = (along - aside) * dx * dy
    return np.array([[along * dx**2 + aside * dy**2, xy], [xy, along * dy**2 + aside * dx**2]])
