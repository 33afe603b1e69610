"""One set of detections from several searches of one image, in the network's pixels."""

import math
from collections.abc import Sequence

import numpy as np

from needlesight.planar.decoding import PEAK_RADIUS_PX
from needlesight.planar.detector import Detection
from needlesight.planar.evidence import log_odds, probability_of

_LEAST_WEIGHT = 1e-12  # so that detections which are all ruled out still have a mean


def mean_probability(searches: Sequence[Sequence[Detection]]) -> float:
    """That there is a needle, from the mean of the searches' log odds."""
    totals = [sum(found.probability for found in search) for search in searches]
    return probability_of(float(np.mean([log_odds(total) for total in totals])))


def averaged(
    whole: Sequence[Sequence[Detection]],
    close_ups: Sequence[Sequence[Detection]],
    needle_probability: float,
) -> list[Detection]:
    """The likeliest first. `whole` are the searches of the whole image: there must be one.

    Each tip has a share of `needle_probability`, by the weight that the searches gave it together.
    """
    with_whole_shaft = [found for search in whole for found in search]
    # A shaft that runs out of a close-up says nothing of where it ends.
    with_cut_shaft = [found for search in close_ups for found in search if found.tip_in_view]
    groups = _by_tip(_likeliest_first(with_whole_shaft) + _likeliest_first(with_cut_shaft))
    weights = [float(_weights(group).sum()) for group in groups]
    return _likeliest_first(
        [
            _mean(group, needle_probability * weight / sum(weights))
            for group, weight in zip(groups, weights, strict=True)
        ]
    )


def _by_tip(detections: Sequence[Detection]) -> list[list[Detection]]:
    """Groups that are the same answer as their first member."""
    groups: list[list[Detection]] = []
    for found in detections:
        same = next((group for group in groups if _is_same(group[0], found)), None)
        if same:
            same.append(found)
        else:
            groups.append([found])
    return groups


def _is_same(first: Detection, second: Detection) -> bool:
    is_near = math.dist(first.needle.tip, second.needle.tip) < PEAK_RADIUS_PX
    return is_near and first.needle.is_parallel(second.needle)


def _mean(group: Sequence[Detection], probability: float) -> Detection:
    """The first member's shaft, moved to end at the mean tip."""
    weights = _weights(group)
    weights /= weights.sum()
    tips = np.array([found.needle.tip for found in group])
    tip = weights @ tips
    own_covariance = np.average([found.tip_covariance for found in group], 0, weights)
    spread = (tips - tip).T * weights @ (tips - tip)
    off_plane = min(float(weights @ [found.off_plane for found in group]), 1)

    first = group[0]
    shares_to_tip = np.linspace(0, 1, len(first.shaft))[:, None]
    points = first.shaft + shares_to_tip * (tip - first.needle.tip)
    shaft = tuple((x, y) for x, y in points.tolist())
    return Detection(shaft, own_covariance + spread, probability, first.tip_in_view, off_plane)


def _weights(group: Sequence[Detection]) -> np.ndarray:
    return np.array([found.probability for found in group]) + _LEAST_WEIGHT


def _likeliest_first(detections: Sequence[Detection]) -> list[Detection]:
    return sorted(detections, key=lambda found: -found.probability)
