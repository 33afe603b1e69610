"""The unscented Kalman filter's two steps, with the orientation kept on the rotation group."""

import math
from typing import NamedTuple

import numba
import numpy as np

from needlesight.spatial.kinematics import SIZE, TURN, move
from needlesight.spatial.linear_algebra import cholesky, kalman_update
from needlesight.spatial.rotations import turn_between, turned

SPREAD = math.sqrt(3)  # deviations to each sigma point: this matches a Gaussian's fourth moment
_LEAST_VARIANCE = 1e-12  # keeps the covariance positive definite


class Belief(NamedTuple):
    """A Gaussian over the state. The covariance's TURN entries are in the frame of `rotation`."""

    mean: np.ndarray
    rotation: np.ndarray
    covariance: np.ndarray


def predict(
    belief: Belief,
    noise: np.ndarray,
    *,
    push_mm: float = 0.0,
    roll: float = 0.0,
    spin: float = 0.0,
    by_hand_s: float = 0.0,
) -> Belief:
    """The belief after one `kinematics.move`.

    `noise` is the variance added to each entry, with the position's in the needle's own frame.
    """
    # Given as floats, so that a whole number does not compile a second version.
    motion = float(push_mm), float(roll), float(spin), float(by_hand_s)
    return Belief(*_predict(*belief, motion, noise))


@numba.njit(cache=True)
def _predict(
    mean: np.ndarray,
    rotation: np.ndarray,
    covariance: np.ndarray,
    motion: tuple[float, float, float, float],
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    root = cholesky(covariance)
    centre = mean.copy()
    centre_rotation = move(centre, rotation, *motion)

    weight = 1 / (2 * SPREAD**2)
    shift = np.zeros(SIZE)
    spread = np.zeros((SIZE, SIZE))
    point = np.zeros(SIZE)
    for n in range(2 * SIZE):
        deviations = SPREAD if n < SIZE else -SPREAD
        for i in range(SIZE):
            point[i] = mean[i] + deviations * root[i, n % SIZE]
        point_rotation = move(point, turned(rotation, point[3], point[4], point[5]), *motion)
        point[3], point[4], point[5] = turn_between(centre_rotation, point_rotation)
        # Taken about the central point, the spread is a sum of squares, which that point's
        # negative weight cannot spoil.
        for i in range(SIZE):
            point[i] -= centre[i]
            shift[i] += weight * point[i]
            for j in range(i + 1):
                spread[i, j] += weight * point[i] * point[j]

    for i in range(3):  # the position's noise, turned into the volumes' frame
        for j in range(i + 1):
            for axis in range(3):
                spread[i, j] += centre_rotation[i, axis] * noise[axis] * centre_rotation[j, axis]
    for i in range(3, SIZE):
        spread[i, i] += noise[i]
    for i in range(SIZE):
        centre[i] += shift[i]
        spread[i, i] += _LEAST_VARIANCE
        for j in range(i):
            spread[j, i] = spread[i, j]
    centre[3] = centre[4] = centre[5] = 0.0  # the turn goes into the rotation
    return centre, turned(centre_rotation, shift[3], shift[4], shift[5]), spread


def correct(belief: Belief, entries: slice, innovation: np.ndarray, noise: np.ndarray) -> Belief:
    """The belief after a direct measurement of some entries, whose covariance is `noise`.

    That is linear, so the unscented update equals Kalman's.
    """
    mean, covariance = kalman_update(
        belief.mean, belief.covariance, entries.start, innovation, noise
    )
    rotation = turned(belief.rotation, *mean[TURN].tolist())
    mean[TURN] = 0
    return Belief(mean, rotation, covariance)
