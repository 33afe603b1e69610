"""The filter's priors and process noise: a variance for each entry of the state.

Those for a robot were set on real robotic insertions in gelatin; see docs/3d-methods.md.
"""

import numpy as np

SLIP_AT_ENTRY = 0.005  # the share of a push that does not reach the tip
TYPICAL_SLIP = 0.025  # the same, over a whole insertion
SLIP_SD = 0.015
# The first push takes up the drive's play and bows the free shaft. The deviation allows for a
# robot that has none.
TAKE_UP_MM = 0.4
TAKE_UP_SD_MM = 0.25
TAKE_UP_SHARE = 0.5  # of the push, until all is taken up
TYPICAL_WINDUP_RAD = 0.9
TYPICAL_CURVATURE_PER_MM = 0.01


def variances(
    *,
    across: float = 0,
    along: float = 0,
    tilt: float = 0,
    roll: float = 0,
    curvature: float = 0,
    twist: float = 0,
    windup: float = 0,
    slip: float = 0,
    offset: float = 0,
    speed: float = 0,
) -> np.ndarray:
    """From deviations in the units of `kinematics`, with the position in the needle's frame."""
    shortfall = 1e-6  # it only sums the slip, but every variance must be above 0
    pose = [across, across, along, tilt, tilt, roll]
    return np.square([*pose, curvature, twist, windup, slip, shortfall, offset, speed])


# Of what is not the pose, at the start.
AT_START = variances(
    roll=0.2, curvature=0.004, twist=0.1, windup=0.4, slip=SLIP_SD, offset=0.05, speed=1e-3
)
AT_START_BY_HAND = variances(
    roll=1e-3, curvature=1e-6, twist=1e-3, windup=1e-3, slip=1e-3, offset=1e-3, speed=2.0
)

# Of the pose. By hand, the first volume may come at any depth.
AT_ENTRY_BY_HAND = variances(across=1.1, along=15.0, tilt=0.045)
AT_RESTART = variances(across=0.8, along=1.0, tilt=0.15)  # from three bright spots
AT_NEW_CLOCK = variances(across=0.2, along=0.5, tilt=0.02)  # for what the wrong clock has taught

PER_MM = variances(
    across=0.06,
    along=0.075,
    tilt=0.004,
    roll=0.01,
    curvature=0.0003,
    twist=0.03,
    windup=0.005,
    slip=0.004,
    offset=0.003,
)
PER_MM_UNKNOWN_BEND = PER_MM + variances(tilt=0.02)
PER_MM_TAKEN_UP = variances(along=TAKE_UP_SD_MM) / TAKE_UP_MM

PER_SECOND = variances(across=0.03, along=0.03)
PER_SECOND_BY_HAND = variances(across=0.1, along=1.0, tilt=0.01, speed=1.5)
PER_SECOND_LOG_SILENT = variances(across=0.2, along=2.0, tilt=0.02, twist=0.5)
PER_SECOND_UNSYNCHRONISED = variances(across=0.03, along=0.08)  # speed changes come mistimed
