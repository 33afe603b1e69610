"""Where the image lies in a stream's frames, and how its steered frames map onto the normal ones."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Box
from needlesight.core.mapping import Mapping, beams_to_normal, scale
from needlesight.core.needle import Edge, Needle, Point
from needlesight.planar.layout import is_parallelogram
from needlesight.planar.region import Region, find_region
from needlesight.planar.view import Upright

Layout = Literal["beams", "cartesian"]
_LOOK_EVERY = 15  # frames


@dataclass(frozen=True)
class Sight:
    """The network's image, and the mapping from its pixels to those of the normal frame."""

    image: np.ndarray
    to_normal: Mapping
    normal_to_steered: Mapping | None = None
    # What the network is told. It only ever hears of a needle from the left, and of a steer towards it.
    from_left: bool = False
    steer_deg: float | None = None


class Framing(NamedTuple):
    """What is known of a stream's frames before looking at them. When it changes, all starts afresh."""

    shape: tuple[int, ...]
    probe: Edge
    side: Edge | None
    spacing_mm: Point | None
    bounds: Box | None

    def matches(self, other: "Framing") -> bool:
        """A scale that comes from a tracked pose wavers in its last digits."""
        if self == other or not (self.spacing_mm and other.spacing_mm):
            return self == other
        return self == other._replace(spacing_mm=self.spacing_mm) and np.allclose(
            self.spacing_mm, other.spacing_mm, 1e-3
        )


class Geometry:
    """The region only grows, since a dark frame hides part of the image."""

    def __init__(self, framing: Framing, region: Region | None, layout: Layout | None) -> None:
        self.framing, self.spacing, self._given, self._layout = (
            framing,
            framing.spacing_mm or (1.0, 1.0),
            region,
            layout,
        )
        self._probe, self._whole = framing.probe, Region(0, 0, framing.shape[1], framing.shape[0])
        if region and region.union(self._whole) != self._whole:
            size = f"{self._whole.width} × {self._whole.height}"
            raise InputError(f"the region {','.join(map(str, region))} reaches outside the {size} frame")
        self._bounds = Region(*framing.bounds) if framing.bounds else self._whole
        self.upright = Upright(region or self._whole.within(self._bounds), self._probe)
        self._found: Region | None = None
        self._frames = 0
        self._judged_steer: float | None = None

    def follow(self, frame: np.ndarray) -> bool:
        """Take in the next frame. True if the image has moved so much that earlier frames no longer apply."""
        due = self._found is None or self._frames % _LOOK_EVERY == 0
        self._frames += 1
        if self._frames % _LOOK_EVERY == _LOOK_EVERY // 2:  # not in the same frame, which would then be slow
            self._judged_steer = None
        if self._given or not due or not (seen := find_region(frame, self._probe)):
            return False
        before, grown = self.upright.region, seen.union(self._found or seen).within(self._bounds)
        if self._found is None or grown.area > 1.04 * self._found.area:
            self._found, self.upright = grown, Upright(grown, self._probe)
        return abs(self.upright.region.area / before.area - 1) > 0.3

    def square(self, needle: Needle) -> Needle:
        """From stored pixels to square units with the probe on top, where angles are true."""
        return (scale(*self.upright.spacing(self.spacing)) @ self.upright.from_stored).needle(needle)

    def steered_view(self, steered: np.ndarray, steer_deg: float, mirror: bool) -> tuple[np.ndarray, Mapping, Mapping]:
        """A `Sight`'s image and mappings. The network reads beams, so a parallelogram is first sheared back."""
        on_screen = self._on_screen()
        face = self.upright if on_screen else Upright(self._whole, self._probe)
        shear = beams_to_normal(steer_deg, face.spacing(self.spacing))
        to_normal = face.from_stored.inverse @ shear @ face.from_stored
        if self._is_cartesian(steered, steer_deg, face):
            beams = to_normal.inverse.warp(steered, (self._whole.width, self._whole.height))
            image, to_beams = face.for_network(beams, mirror)
            return image, to_normal @ to_beams, Mapping()
        if on_screen and not self._given:
            raise InputError(
                "these frames look like whole screens, and steered beams need the exact row of the probe's face: "
                "give --region, or --steered-layout cartesian if the scanner has already tilted the picture"
            )
        if self._given and self._given.union(Region.whole(steered)) != Region.whole(steered):
            raise InputError("the region reaches outside the steered frame")
        image, to_beams = Upright(self._given or Region.whole(steered), self._probe).for_network(steered, mirror)
        return image, to_normal @ to_beams, to_normal.inverse

    def _on_screen(self) -> bool:
        region = self.upright.region
        framed = min(region.x, region.y, self._whole.width - region.x - region.width) > 0
        return self._given is not None or (framed and region.y + region.height < self._whole.height)

    def _is_cartesian(self, steered: np.ndarray, steer_deg: float, face: Upright) -> bool:
        if self._layout is None and steer_deg != self._judged_steer:
            self._judged_steer = steer_deg
            if is_parallelogram(face.turn(face.region.crop(steered)), steer_deg, face.spacing(self.spacing)):
                self._layout = "cartesian"
        return self._layout == "cartesian" or (self._layout is None and abs(steer_deg) < 0.1)
