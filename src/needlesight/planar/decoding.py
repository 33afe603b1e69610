"""From the network's outputs to a needle, in the network's pixels."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from needlesight.core import model
from needlesight.core.needle import Needle

_NEAR = 14.0  # pixels from the best tip that count as the same answer


@dataclass(frozen=True)
class Candidates:
    """`lines` and `strips`, as `core.model` describes them."""

    lines: np.ndarray
    strips: np.ndarray

    @property
    def log_odds(self) -> np.ndarray:
        return self.strips[:, model.TIP]

    @cached_property
    def directions(self) -> np.ndarray:
        """One for each line, as x + iy."""
        return self.lines[:, 2:3] + 1j * self.lines[:, 3:4]

    @cached_property
    def tips(self) -> np.ndarray:
        """The tip that each station stands for, as x + iy."""
        local = model.ALONG + self.strips[:, model.TIP_AHEAD] + 1j * self.strips[:, model.SHAFT_ASIDE]
        return self.lines[:, :1] + 1j * self.lines[:, 1:2] + self.directions * local


def pooled(direct: Candidates, in_mirror: Candidates) -> Candidates:
    """The mean of the beliefs that an image and its mirror image gave, in the image's own pixels."""
    strips = np.stack([direct.strips, in_mirror.strips])
    strips[1, :, model.SHAFT_ASIDE] *= -1
    log_totals = np.logaddexp(0, np.logaddexp.reduce(strips[:, :, model.TIP].reshape(2, -1), 1))
    strips[:, :, model.TIP] -= (log_totals + np.logaddexp.reduce(-log_totals))[:, None, None]
    lines = in_mirror.lines * (-1, 1, -1, 1) + (model.SIZE - 1, 0, 0, 0)
    return Candidates(np.concatenate([direct.lines, lines], dtype=np.float32), np.concatenate(strips))


@dataclass(frozen=True)
class Detection:
    probability: float  # of a needle anywhere
    confidence: float  # of a needle with its tip about here
    on_line: float  # of a needle along this shaft, before anything else known is added
    needle: Needle
    tip_sd: float


def decode(candidates: Candidates, prior: np.ndarray | float = 0.0) -> Detection:
    """The likeliest needle, however unlikely. `prior` is added to each station's log odds."""
    own = np.exp(np.clip(candidates.log_odds, -40, 40, dtype=float))
    odds = own * np.exp(prior)
    total = float(odds.sum()) + 1
    line, at = divmod(int((odds[:, :-2] + 1.2 * odds[:, 1:-1] + odds[:, 2:]).argmax()), model.STATIONS - 2)
    strip, core = candidates.strips[line], np.s_[at : at + 3]
    weights = odds[line, core] / odds[line, core].sum()
    tip = float((model.ALONG[core] + strip[model.TIP_AHEAD, core]) @ weights)
    own_error = math.exp(min(float(strip[model.TIP_ERROR, core] @ weights), 10))
    needle = _shaft(candidates.lines[line], strip, tip)
    # Both candidates may be the same shaft; then they share its odds.
    offsets = (candidates.tips - complex(*needle.tip)) / complex(*needle.direction)
    parallel = (candidates.directions / candidates.directions[line]).real > 0.97
    same_shaft = parallel & (np.abs(offsets.imag) < _NEAR)
    same_shaft[line] = True
    along = odds * same_shaft
    # What else is known may repeat an earlier mistake, so it does not narrow the doubt by all that it favours.
    doubt = np.sqrt(along * own * (np.asarray(prior) > -20)) + 1e-300
    spread = float((doubt * offsets.real**2).sum() / doubt.sum())
    return Detection(
        probability=1 - 1 / total,
        confidence=float(along[np.abs(offsets.real) < _NEAR].sum()) / total,
        on_line=float(own[same_shaft].sum() / (own.sum() + 1)),
        needle=needle,
        tip_sd=math.sqrt(0.5 * spread + (0.8 * own_error) ** 2),
    )


def _shaft(line: np.ndarray, strip: np.ndarray, tip_along: float) -> Needle:
    """A straight line through the wall, as the stations behind the tip report it."""
    behind = tip_along - model.ALONG
    belief = (0.5 + 0.5 * np.tanh(strip[model.SHAFT] / 2)) * (behind > 0)
    weights = belief**2 + 0.2 * (np.abs(behind) < model.STEP) + 1e-9
    weights /= weights.sum()
    middle, aside = float(behind @ weights), float(strip[model.SHAFT_ASIDE] @ weights)
    weights *= behind - middle
    # The constant holds a stub of a shaft to the candidate's own direction.
    slope = float(weights @ strip[model.SHAFT_ASIDE]) / (float(weights @ behind) + 4)
    length = max(float(behind[(belief > 0.4 * belief.max()).argmax()]) if belief.any() else 0, 3 * model.STEP)
    point, direction = complex(*line[:2]), complex(*line[2:])
    tip, tail = (point + direction * complex(tip_along - back, aside + slope * (back - middle)) for back in (0, length))
    needle = Needle((tip.real, tip.imag), (tail.real, tail.imag))
    to_border = needle.entering(model.SIZE, model.SIZE)
    return to_border if to_border.length < length + 4 * model.STEP else needle
