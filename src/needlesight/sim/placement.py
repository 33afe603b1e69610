"""Where needles go: the spread of paths that the network learns to expect."""

import math

import numpy as np

from needlesight.core.needle import Needle
from needlesight.sim.noise import Rng, between, chance
from needlesight.sim.probe import BeamGrid


def path_from_left(grid: BeamGrid, entry: tuple[float, float], angle_deg: float) -> Needle | None:
    """The whole stretch in view of a line through `entry`, in millimetres, or None if it misses."""
    span = 2 * (grid.probe.depth_mm + grid.probe.width_mm)
    along = np.linspace(-span / 2, span, 900)
    x = entry[0] + along * math.cos(math.radians(angle_deg))
    y = entry[1] + along * math.sin(math.radians(angle_deg))
    inside = np.flatnonzero(grid.covers(x, y))
    # A line that leaves the fan and comes back would pass through the probe.
    if len(inside) < 20 or np.ptp(inside) >= len(inside):
        return None
    first, last = inside[0] - 1, inside[-1]
    return Needle((float(x[last]), float(y[last])), (float(x[first]), float(y[first])))


def random_path(rng: Rng, grid: BeamGrid) -> Needle:
    """A path from the left, from where it comes into view to where it leaves."""
    probe = grid.probe
    while True:
        entry = probe.point(0, 0.3 * rng.random() ** 1.7)
        kind = rng.random()
        if grid.steer_deg > 0:
            angle = grid.steer_deg + rng.normal(0, 7)
        elif probe.half_fan > 0.75 and kind < 0.6:  # through a guide alongside an endocavity probe
            angle, entry = between(rng, 65, 95), probe.point(between(rng, 0, 0.15), between(rng, 0.03, 0.15))
        elif kind < (0.04 if probe.radius_mm else 0.18):  # parallel to the probe, as in breast and transperineal work
            angle, entry = between(rng, -16, 14), probe.point(0, between(rng, 0.12, 0.72))
        elif kind > 0.92:
            angle, entry = between(rng, 50, 88), probe.point(between(rng, 0, 0.4), 0.01)
        else:
            angle = between(rng, 15, 62) if probe.radius_mm else between(rng, 4, 48)
        if path := path_from_left(grid, entry, angle):
            return path


def random_needle(rng: Rng, grid: BeamGrid) -> Needle:
    """A needle from the left, pushed in a random way."""
    path = random_path(rng, grid)
    share = between(rng, 0.08, 0.3) if chance(rng, 0.15) else between(rng, 0.25, 0.96)
    inserted = min(share * path.length, grid.probe.depth_mm * between(rng, 1.0, 2.0))
    return Needle(path.behind_tip(path.length - inserted), path.tail)
