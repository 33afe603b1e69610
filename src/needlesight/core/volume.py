"""A 3D image, or a 2D one, and its place in physical space: LPS, millimetres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from needlesight.core.errors import InputError

MAX_VOXELS = 1024**3
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back


def transform_points(affine: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """One point, or rows of them, under a 4 × 4 affine."""
    return points_mm @ affine[:3, :3].T + affine[:3, 3]


class _Scales(NamedTuple):
    inverse_axes: np.ndarray
    spacing: np.ndarray
    per_mm: np.ndarray


@lru_cache(maxsize=8)  # a stream's volumes mostly have the same axes
def _scales_of(entries: tuple[float, ...]) -> _Scales:
    axes = np.reshape(entries, (3, 3))
    inverse = np.linalg.inv(axes)
    scales = _Scales(inverse, np.hypot.reduce(axes, 0), np.hypot.reduce(inverse, 1))
    for shared in scales:
        shared.flags.writeable = False
    return scales


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D image, placed in LPS millimetres.

    `voxels[k, j, i]`, in SimpleITK's order, has its centre at `origin + axes @ (i, j, k)`.
    Indices in the methods are always (i, j, k).

    Example:
        >>> volume = Volume.from_array(np.zeros((30, 20, 10)), spacing_mm=0.5, origin_mm=(1, 0, 0))
        >>> volume.to_mm(np.array([2, 0, 4]))
        array([2., 0., 2.])
    """

    voxels: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    has_spacing: bool = True  # False where a file gives no voxel size, and 1 mm stands in

    def __post_init__(self) -> None:
        _check_array("a volume", self.voxels, dimensions=3)
        finite = np.isfinite(self.axes).all() and np.isfinite(self.origin).all()
        if not finite or abs(np.linalg.det(self.axes)) <= 1e-12:
            raise InputError(
                "a volume's origin and axes must be finite and span space, "
                f"got {self.axes.tolist()}"
            )

    @classmethod
    def from_array(
        cls,
        voxels: np.ndarray,
        spacing_mm: ArrayLike,
        origin_mm: ArrayLike = (0, 0, 0),
        direction: ArrayLike | None = None,
    ) -> Self:
        """From SimpleITK's `GetArrayFromImage`, `GetSpacing`, `GetOrigin` and `GetDirection`."""
        turn = np.eye(3) if direction is None else np.asarray(direction, float).reshape(3, 3)
        return cls(voxels, np.asarray(origin_mm, float), turn * np.asarray(spacing_mm, float))

    @cached_property
    def _scales(self) -> _Scales:
        return _scales_of(tuple(self.axes.ravel().tolist()))

    @property
    def inverse_axes(self) -> np.ndarray:
        """3 × 3, from millimetres to indices."""
        return self._scales.inverse_axes

    @property
    def spacing(self) -> np.ndarray:
        """A voxel's size in mm along i, j and k."""
        return self._scales.spacing

    @property
    def per_mm(self) -> np.ndarray:
        """The most that each index changes over a millimetre."""
        return self._scales.per_mm

    @property
    def last_index(self) -> np.ndarray:
        """That of the voxel opposite the origin."""
        return np.array(self.voxels.shape[::-1]) - 1

    def to_index(self, points_mm: np.ndarray) -> np.ndarray:
        """Fractional indices of one point, or of rows of them."""
        return (points_mm - self.origin) @ self.inverse_axes.T

    def to_mm(self, indices: np.ndarray) -> np.ndarray:
        """The place of one index, or of rows of them."""
        return indices @ self.axes.T + self.origin

    def nearest_index(self, point_mm: np.ndarray) -> np.ndarray:
        """A point's fractional index, brought inside the volume."""
        return np.minimum(np.maximum(self.to_index(point_mm), 0), self.last_index)

    def distance_outside(self, point_mm: np.ndarray) -> float:
        """In mm; 0 inside."""
        outside = self.to_index(point_mm) - self.nearest_index(point_mm)
        return float(np.linalg.norm(self.axes @ outside))

    def nearest_value(self, point_mm: np.ndarray) -> float:
        """That of the voxel nearest to a point, which may lie outside."""
        i, j, k = np.rint(self.nearest_index(point_mm)).astype(int)
        return float(self.voxels[k, j, i])

    def plane(
        self, centre_mm: np.ndarray, columns_mm: np.ndarray, rows_mm: np.ndarray
    ) -> np.ndarray:
        """An oblique slice: the value at `centre_mm + rows_mm[r] + columns_mm[c]`, or 0 outside."""
        from scipy.ndimage import map_coordinates  # slow to import

        indices = self.to_index(centre_mm + rows_mm[:, None] + columns_mm)
        return map_coordinates(self.voxels, np.moveaxis(indices, -1, 0)[::-1], np.float32, order=1)

    def box_around(self, points_mm: np.ndarray, margin_mm: float) -> tuple[slice, ...] | None:
        """The part of `voxels` that holds these points and a margin; None if it misses them all."""
        # In plain Python, which is quicker than NumPy on three numbers.
        columns = self.to_index(points_mm).T.tolist()
        margins = (margin_mm * self.per_mm).tolist()
        box = []
        for indices, margin, size in zip(columns, margins, self.voxels.shape[::-1], strict=True):
            start = max(math.floor(min(indices) - margin), 0)
            stop = min(math.ceil(max(indices) + margin) + 1, size)
            if stop - start < 2:
                return None
            box.append(slice(start, stop))
        return tuple(reversed(box))

    def around(
        self, points_mm: np.ndarray, margin_mm: float, dtype: DTypeLike = np.float32
    ) -> Volume | None:
        """A copy of `box_around`, in its own place."""
        box = self.box_around(points_mm, margin_mm)
        if box is None:
            return None
        first_index = np.array([part.start for part in reversed(box)], float)
        return self._with(_finite_copy(self.voxels[box], dtype), self.to_mm(first_index))

    @property
    def sampled_dtype(self) -> DTypeLike:
        """The type in which the compiled passes interpolate these voxels: uint8 or float32."""
        return np.uint8 if self.voxels.dtype == np.uint8 else np.float32

    def for_sampling(self, points_mm: np.ndarray, margin_mm: float) -> Volume | None:
        """The volume itself if the compiled passes can read it as it is, or a copy `around`."""
        if self.voxels.dtype == np.uint8 and self.voxels.flags.carray:
            return self
        return self.around(points_mm, margin_mm, self.sampled_dtype)

    def as_float32(self) -> Volume:
        """A copy of the whole, as the compiled passes take it."""
        return self._with(_finite_copy(self.voxels, np.float32), self.origin)

    def shifted(self, shift_mm: np.ndarray) -> Volume:
        """The same voxels, this much further along."""
        return self._with(self.voxels, self.origin + shift_mm)

    def moved(self, affine: np.ndarray) -> Volume:
        """The same voxels, where a 4 × 4 affine in millimetres takes them."""
        origin = transform_points(affine, self.origin)
        return Volume(self.voxels, origin, affine[:3, :3] @ self.axes)

    def _with(self, voxels: np.ndarray, origin: np.ndarray) -> Volume:
        other = object.__new__(Volume)  # its axes are already checked and inverted
        vars(other).update(vars(self), voxels=voxels, origin=origin)
        return other


@dataclass(frozen=True, eq=False)
class Slice:
    """A 2D frame, placed in LPS millimetres.

    `pixels[y, x]` has its centre at `origin + axes @ (x, y)`, and y runs away from the probe.
    """

    pixels: np.ndarray
    origin: np.ndarray
    axes: np.ndarray  # 3 × 2

    def __post_init__(self) -> None:
        _check_array("a slice", self.pixels, dimensions=2)
        shaped = np.shape(self.origin) == (3,) and np.shape(self.axes) == (3, 2)
        finite = shaped and np.isfinite(self.origin).all() and np.isfinite(self.axes).all()
        if not finite or np.linalg.det(self.axes.T @ self.axes) <= 1e-16:
            raise InputError(
                "a slice needs a finite origin and 3 × 2 axes that span a plane, "
                f"got {self.axes.tolist()}"
            )

    @cached_property
    def inverse_axes(self) -> np.ndarray:
        """2 × 3, from millimetres to pixels, along the normal."""
        return np.linalg.solve(self.axes.T @ self.axes, self.axes.T)

    @property
    def spacing(self) -> np.ndarray:
        """A pixel's size in mm along x and y."""
        return np.linalg.norm(self.axes, axis=0)

    @cached_property
    def normal(self) -> np.ndarray:
        """A unit vector."""
        normal = np.cross(*self.axes.T)
        return normal / np.linalg.norm(normal)

    @property
    def centre_mm(self) -> np.ndarray:
        """The middle of the image."""
        return self.to_mm(self._last_pixel / 2)

    @property
    def _last_pixel(self) -> np.ndarray:
        return np.array(self.pixels.shape[::-1]) - 1

    def to_mm(self, pixel: ArrayLike) -> np.ndarray:
        """The place of a point given as (x, y) in pixels."""
        return self.origin + self.axes @ np.asarray(pixel)

    def distance_outside(self, point_mm: np.ndarray) -> float:
        """In mm, from the nearest point of the image."""
        pixel = np.clip(self.inverse_axes @ (point_mm - self.origin), 0, self._last_pixel)
        return math.dist(point_mm, self.to_mm(pixel))

    def moved(self, affine: np.ndarray) -> Slice:
        """The same pixels, where a 4 × 4 affine in millimetres takes them."""
        origin = transform_points(affine, self.origin)
        return Slice(self.pixels, origin, affine[:3, :3] @ self.axes)


@dataclass(frozen=True)
class Series:
    """Volumes that are read only when asked for, and the times that their file gives, if any."""

    read: Callable[[int], Volume]
    count: int = 1
    times_s: list[float] | None = None


def check_voxels(size: tuple[int, ...], name: object) -> None:
    """Raise InputError unless a file's three sizes are those of a volume that fits in memory."""
    if np.prod(size, dtype=float) > MAX_VOXELS:
        sides = " × ".join(map(str, size))
        raise InputError(f"{name} is {sides} voxels, past the limit of 1024³ in all")
    if min(size) == 1:
        raise InputError(f"{name} holds 2D frames, not volumes; use needlesight locate")


def _check_array(name: str, array: np.ndarray, dimensions: int) -> None:
    if array.ndim != dimensions or min(array.shape) < 2 or array.dtype.kind not in "uif":
        raise InputError(
            f"{name} must be a {dimensions}D array of numbers, got {array.dtype} {array.shape}"
        )


def _finite_copy(voxels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    copy = np.array(voxels, dtype, order="C")
    if voxels.dtype.kind == "f" and not np.isfinite(copy).all():
        raise InputError("the volume holds NaN or infinity near the needle")
    return copy
