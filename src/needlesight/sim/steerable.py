"""A robot steering a bevel-tip needle through two layers of tissue, watched in 3D.

The mechanics differ from the tracker's model on purpose: the twist is backlash, and the path is jostled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from needlesight.core.insertion import RobotSample, Setup
from needlesight.core.volume import Volume

VOXEL_MM = 0.4
ROBOT_HZ = 20
CURVATURE_PER_KPA = 0.0005


@dataclass(frozen=True)
class SteerableInsertion:
    """Volumes come once a second. Those numbered in `hidden` show no needle."""

    seed: int = 0
    seconds: int = 32
    speed_mm_s: float = 1.5
    layers_kpa: tuple[float, float] = (15.0, 60.0)
    hidden: range = range(17, 22)
    tissue_level: float = 60.0
    tissue_motion_mm: float = 0.08

    @property
    def boundary_mm(self) -> float:
        """The depth along the entry's direction at which the second layer starts."""
        return 0.48 * self.seconds * self.speed_mm_s

    @cached_property
    def _placing(self) -> tuple[np.ndarray, np.ndarray]:
        """From the entry's frame (z ahead, y along the beam, x the bend) to LPS."""
        rng = np.random.default_rng([self.seed, 0])
        return Rotation.from_rotvec(rng.normal(0, 0.4, 3)).as_matrix(), rng.uniform(-40, 40, 3)

    @cached_property
    def _motion(self) -> tuple[list[RobotSample], np.ndarray]:
        rng = np.random.default_rng([self.seed, 1])
        times = np.arange(self.seconds * ROBOT_HZ + 1) / ROBOT_HZ
        # Spin to go straight, hold to curve, then turn over and curve back.
        over = 720 + rng.uniform(130, 250)
        told_spin = np.interp(times / times[-1], (0, 0.15, 0.4, 0.46, 0.75, 1), (0, 720, 720, over, over, over - 900))
        told_push = times * self.speed_mm_s
        push, spin = (ndimage.uniform_filter1d(told, 3, mode="nearest", origin=1) for told in (told_push, told_spin))
        backlash, share = rng.uniform(25, 55), rng.uniform(0.95, 0.99)
        pose, roll, path = Rotation.identity(), 0.0, [np.zeros(3)]
        for step, base in zip(np.diff(push) * share, spin[1:], strict=True):
            roll = min(max(roll, base - backlash), base + backlash)
            bend = step * CURVATURE_PER_KPA * self.layers_kpa[int(path[-1][2] > self.boundary_mm)]
            pose = pose * Rotation.from_rotvec(
                bend * np.array([-np.sin(np.radians(roll)), np.cos(np.radians(roll)), 0])
            )
            path.append(path[-1] + pose.apply([0, 0, step]))
        jostle = ndimage.gaussian_filter1d(rng.normal(0, 0.012, (len(path), 3)), 6, axis=0).cumsum(0)
        sensed = push + rng.normal(0, 0.005, len(times)), spin + rng.normal(0, 0.1, len(times))
        samples = [RobotSample(*row) for row in np.c_[times, *sensed, told_push, told_spin].round(4).tolist()]
        return samples, np.array(path) + jostle - jostle[0]

    @property
    def robot(self) -> list[RobotSample]:
        return self._motion[0]

    @property
    def volume_times(self) -> range:
        return range(1, self.seconds + 1)

    def tip_mm(self, time_s: float) -> np.ndarray:
        turn, entry = self._placing
        return entry + turn @ self._motion[1][round(time_s * ROBOT_HZ)]

    def setup(self, with_stiffness: bool = False) -> Setup:
        """As a user would measure it, a little off."""
        (turn, entry), rng = self._placing, np.random.default_rng([self.seed, 2])
        stiffness = (self.stiffness_map(), CURVATURE_PER_KPA) if with_stiffness else (None, None)
        direction = turn[:, 2] + rng.normal(0, 0.015, 3)
        return Setup(entry + rng.normal(0, 0.4, 3), direction, turn[:, 0], turn[:, 1], None, *stiffness)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, tuple[int, ...]]:
        path = self._motion[1]
        corner = path.min(0) - (9, 9, 4)
        return corner, tuple(np.ceil((path.max(0) + 9 - corner) / VOXEL_MM).astype(int)[::-1])

    def _placed(self, voxels: np.ndarray, step: int = 1) -> Volume:
        turn, entry = self._placing
        return Volume(voxels, entry + turn @ self._grid[0], turn * VOXEL_MM * step)

    def _deep(self) -> np.ndarray:
        corner, shape = self._grid
        return np.broadcast_to((corner[2] + VOXEL_MM * np.arange(shape[0]) > self.boundary_mm)[:, None, None], shape)

    def stiffness_map(self) -> Volume:
        """In kilopascals, as coarse as elastography and as rough."""
        layers = np.where(self._deep(), *self.layers_kpa[::-1])[::3, ::3, ::3]
        error = ndimage.gaussian_filter(np.random.default_rng([self.seed, 3]).normal(size=layers.shape), 2)
        return self._placed((layers * (1 + 0.08 * error / error.std())).astype(np.float32), 3)

    @cached_property
    def _tissue(self) -> np.ndarray:
        rng, shape = np.random.default_rng([self.seed, 4]), self._grid[1]

        def field(sigma: float | tuple[float, ...]) -> np.ndarray:
            smooth = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigma, mode="wrap")
            return smooth / smooth.std()

        sheets = np.exp(-((field(9) * 6) ** 2))
        speckle = np.hypot(field((1.0, 0.6, 1.0)), field((1.0, 0.6, 1.0))) ** 0.4
        return self.tissue_level * (1 + 0.25 * self._deep() + 0.15 * field(5) + 0.6 * sheets) * speckle

    def volume(self, time_s: int) -> Volume:
        rng, (corner, shape) = np.random.default_rng([self.seed, 5, time_s]), self._grid
        image = ndimage.shift(self._tissue, rng.normal(0, self.tissue_motion_mm / VOXEL_MM, 3), order=1, mode="nearest")
        if time_s - 1 not in self.hidden:
            shaft = (self._motion[1][: time_s * ROBOT_HZ + 1] - corner) / VOXEL_MM
            image = np.hypot(image, 190 * _echo(shaft, shape) * (1 + 0.1 * rng.standard_normal(shape, np.float32)))
        return self._placed(np.clip(image + 3 * rng.standard_normal(shape, np.float32), 0, 255).astype(np.uint8))


def _echo(shaft: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A line of peak 1 under a Gaussian beam, with two reverberations. `shaft` is in voxels, as (x, y, z)."""
    middles, steps = (shaft[1:] + shaft[:-1]) / 2, np.linalg.norm(np.diff(shaft, axis=0), axis=1)

    def spread(axis: int, sigma: float, beyond: float = 0.0) -> np.ndarray:
        offsets = np.arange(shape[2 - axis]) - middles[:, axis, None] - beyond
        return np.exp(np.maximum(-0.5 * (offsets / sigma) ** 2, -30))

    along_beam = spread(1, 0.9) + 0.35 * spread(1, 0.9, 3.3) + 0.12 * spread(1, 0.9, 6.6)
    ahead = spread(2, 1.2) * (steps / (1.2 * np.sqrt(2 * np.pi)))[:, None]
    return np.tensordot(ahead, along_beam[:, :, None] * spread(0, 1.4)[:, None], (0, 0))
