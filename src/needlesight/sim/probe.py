"""Probe geometry. Millimetres, with the origin at the middle of the probe's face, x across and y into the tissue.

Echoes are formed on a grid with one column a beam and one row a range, where the point-spread function,
shadows and reverberation all run along the axes. Scan conversion comes last, as in a scanner.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.mapping import Mapping, Size, scale, shift
from needlesight.core.needle import Point


@dataclass(frozen=True)
class Probe:
    """A linear probe, or a convex one where `radius_mm` is given. `width_mm` is measured along the face."""

    width_mm: float
    depth_mm: float
    radius_mm: float | None = None
    beams: int = 224
    samples: int = 256

    @property
    def half_fan(self) -> float:
        return self.width_mm / 2 / self.radius_mm if self.radius_mm else 0.0

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the field of view."""
        if not self.radius_mm:
            return -self.width_mm / 2, 0.0, self.width_mm / 2, self.depth_mm
        reach = (self.radius_mm + self.depth_mm) * math.sin(self.half_fan)
        return -reach, self.radius_mm * (math.cos(self.half_fan) - 1), reach, self.depth_mm

    def point(self, across: float, down: float) -> Point:
        """The place at shares of the width and of the depth, each from 0 to 1."""
        if not self.radius_mm:
            return (across - 0.5) * self.width_mm, down * self.depth_mm
        angle, reach = (2 * across - 1) * self.half_fan, self.radius_mm + down * self.depth_mm
        return reach * math.sin(angle), reach * math.cos(angle) - self.radius_mm


class BeamGrid:
    """The columns and rows of one frame. Only a linear probe can steer."""

    def __init__(self, probe: Probe, steer_deg: float = 0.0) -> None:
        if probe.radius_mm and steer_deg:
            raise InputError(f"a convex probe cannot steer, got {steer_deg} degrees")
        self.probe, self.steer_deg = probe, steer_deg
        self.row_mm = probe.depth_mm / probe.samples
        self.column_mm = probe.width_mm / probe.beams
        sin, cos = math.sin(math.radians(steer_deg)), math.cos(math.radians(steer_deg))
        # Steering turns the grid, so the face slopes across it and needs spare rows.
        spare = probe.width_mm * abs(sin) / self.row_mm
        self.shape = (probe.samples + math.ceil(spare), probe.beams)
        self.mm_to_grid = (
            shift(probe.beams / 2 - 0.5, spare / 2 - 0.5)
            @ scale(1 / (self.column_mm * cos), 1 / self.row_mm)
            @ Mapping(cos, sin, 0, -sin, cos, 0)
        )

    def locate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Millimetres to column and row."""
        if radius := self.probe.radius_mm:
            y = y + radius
            x, y = np.arctan2(x, y) * radius, np.sqrt(x * x + y * y) - radius
        m = self.mm_to_grid
        return m.xx * x + m.xy * y + m.x0, m.yx * x + m.yy * y + m.y0

    def covers(self, x: np.ndarray, y: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points the beams reach, `margin` columns or rows inside the limits."""
        column, row = self.locate(x, y)
        if self.steer_deg:
            row = y / math.cos(math.radians(self.steer_deg)) / self.row_mm
        inside = (column >= margin) & (column <= self.probe.beams - 1 - margin)
        return inside & (row >= margin) & (row <= self.probe.samples - 1 - margin)

    def from_unsteered(self, image: np.ndarray) -> np.ndarray:
        """Resample what was laid out on the unsteered grid; tissue beyond its sides is mirrored."""
        if not self.steer_deg:
            return image
        mapping = self.mm_to_grid @ BeamGrid(self.probe).mm_to_grid.inverse
        return mapping.warp(image, (self.shape[1], self.shape[0]), cv2.BORDER_REFLECT)

    def scan_convert(self, image: np.ndarray, pixel_to_mm: Mapping, size: Size) -> np.ndarray:
        """Draw the grid as a picture, black outside the field of view."""
        if not self.probe.radius_mm:
            return (self.mm_to_grid @ pixel_to_mm).inverse.warp(image, size)
        x, y = np.arange(size[0], dtype=np.float32)[None], np.arange(size[1], dtype=np.float32)[:, None]
        m = pixel_to_mm
        column, row = self.locate(m.xx * x + m.xy * y + m.x0, m.yx * x + m.yy * y + m.y0)
        return cv2.remap(image, column.astype(np.float32), row.astype(np.float32), cv2.INTER_LINEAR)
