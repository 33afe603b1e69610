"""The unscented Kalman filter's two steps, with the orientation kept on the rotation group."""

import math
from typing import NamedTuple

import numba
import numpy as np

from needlesight.spatial.kinematics import SIZE, TURN, move
from needlesight.spatial.rotations import turn_between, turned

SPREAD = math.sqrt(3)  # deviations from the mean to each sigma point: this matches a Gaussian's fourth moment


class Belief(NamedTuple):
    """A Gaussian over the state. The covariance's TURN entries are in the frame of `rotation`."""

    mean: np.ndarray
    rotation: np.ndarray
    covariance: np.ndarray


def predict(belief: Belief, push: float, roll: float, spin: float, by_hand_s: float, noise: np.ndarray) -> Belief:
    """`noise` is the variance added to each entry, with the position's in the needle's own frame."""
    return Belief(*_predict(*belief, float(push), float(roll), float(spin), float(by_hand_s), noise))


@numba.njit(cache=True)
def _predict(
    mean: np.ndarray, rotation: np.ndarray, covariance: np.ndarray,
    push: float, roll: float, spin: float, by_hand_s: float, noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    root = np.linalg.cholesky(covariance)
    centre = mean.copy()
    heading = move(centre, rotation, push, roll, spin, by_hand_s)
    weight = 1 / (2 * SPREAD**2)
    shift, spread, point = np.zeros(SIZE), np.zeros((SIZE, SIZE)), np.empty(SIZE)
    for n in range(2 * SIZE):
        for i in range(SIZE):
            point[i] = mean[i] + (SPREAD if n < SIZE else -SPREAD) * root[i, n % SIZE]
        moved = move(point, turned(rotation, point[3], point[4], point[5]), push, roll, spin, by_hand_s)
        point[3], point[4], point[5] = turn_between(heading, moved)
        # Taken about the central point, the spread is a sum of squares: its negative weight cannot spoil it.
        for i in range(SIZE):
            point[i] -= centre[i]
            shift[i] += weight * point[i]
            for j in range(i + 1):
                spread[i, j] += weight * point[i] * point[j]
    for i in range(SIZE):
        centre[i] += 0.0 if 3 <= i < 6 else shift[i]
        spread[i, i] += 1e-12 + (noise[i] if i >= 3 else 0.0)
        for j in range(i + 1):
            for axis in range(3 if i < 3 else 0):
                spread[i, j] += heading[i, axis] * noise[axis] * heading[j, axis]
            spread[j, i] = spread[i, j]
    return centre, turned(heading, shift[3], shift[4], shift[5]), spread


def surprise(belief: Belief, entries: slice, innovation: np.ndarray, noise: np.ndarray) -> float:
    """The squared Mahalanobis length of a measurement of these entries."""
    return float(innovation @ np.linalg.solve(belief.covariance[entries, entries] + noise, innovation))


def correct(belief: Belief, entries: slice, innovation: np.ndarray, noise: np.ndarray) -> Belief:
    """Measure some entries directly. That is linear, so the unscented update equals Kalman's, in Joseph's form."""
    gain = np.linalg.solve(belief.covariance[entries, entries] + noise, belief.covariance[entries]).T
    kept = np.eye(SIZE)
    kept[:, entries] -= gain
    covariance = kept @ belief.covariance @ kept.T + gain @ noise @ gain.T
    mean = belief.mean + gain @ innovation
    rotation = turned(belief.rotation, *mean[TURN])
    mean[TURN] = 0
    return Belief(mean, rotation, (covariance + covariance.T) / 2)
