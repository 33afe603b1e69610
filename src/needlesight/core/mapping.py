"""Affine mappings between 2D frames of reference. (0, 0) is the centre of the top left pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needlesight.core.needle import Needle, Point

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Mapping:
    """x' = xx x + xy y + x0, and y' = yx x + yy y + y0. `b @ a` applies a, then b."""

    xx: float = 1.0
    xy: float = 0.0
    x0: float = 0.0
    yx: float = 0.0
    yy: float = 1.0
    y0: float = 0.0

    def __call__(self, point: Point) -> Point:
        x, y = point
        return self.xx * x + self.xy * y + self.x0, self.yx * x + self.yy * y + self.y0

    def __matmul__(self, first: "Mapping") -> "Mapping":
        x0, y0 = self((first.x0, first.y0))
        xx, xy = self.xx * first.xx + self.xy * first.yx, self.xx * first.xy + self.xy * first.yy
        yx, yy = self.yx * first.xx + self.yy * first.yx, self.yx * first.xy + self.yy * first.yy
        return Mapping(xx, xy, x0, yx, yy, y0)

    @property
    def inverse(self) -> "Mapping":
        det = self.xx * self.yy - self.xy * self.yx
        xx, xy, yx, yy = self.yy / det, -self.xy / det, -self.yx / det, self.xx / det
        return Mapping(xx, xy, -xx * self.x0 - xy * self.y0, yx, yy, -yx * self.x0 - yy * self.y0)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.xx, self.xy, self.x0], [self.yx, self.yy, self.y0]])

    def needle(self, needle: Needle) -> Needle:
        return Needle(self(needle.tip), self(needle.tail))

    def warp(self, image: np.ndarray, size: Size, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """Redraw an image of this mapping's source in its destination."""
        return cv2.warpAffine(image, self.matrix, size, flags=cv2.INTER_LINEAR, borderMode=border)


def shift(x: float, y: float) -> Mapping:
    return Mapping(x0=x, y0=y)


def scale(x: float, y: float) -> Mapping:
    return Mapping(xx=x, yy=y)


def resized(source: Size, destination: Size) -> Mapping:
    """Where pixels go when an image is resized: its outer edges stay put, its first pixel's centre does not."""
    return shift(-0.5, -0.5) @ scale(destination[0] / source[0], destination[1] / source[1]) @ shift(0.5, 0.5)


def mirrored(width: int) -> Mapping:
    return Mapping(xx=-1, x0=width - 1)


def beams_to_normal(steer_deg: float, spacing: Point = (1.0, 1.0)) -> Mapping:
    """Pixels of a steered frame, stored one column a beam, to pixels of the normal frame.

    A positive steer tilts the beams left. The shear holds in millimetres, hence the spacing.
    """
    steer = math.radians(steer_deg)
    return Mapping(xy=-math.sin(steer) * spacing[1] / spacing[0], yy=math.cos(steer))
