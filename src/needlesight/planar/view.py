"""The picture that the network is shown, and the way back to the stored frame."""

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, mirrored, resized, shift
from needlesight.core.needle import INWARD, Edge, Point
from needlesight.planar.region import Region

_QUARTER_TURNS = {"top": 0, "right": 1, "bottom": 2, "left": 3}  # anticlockwise, to bring the probe to the top
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Upright:
    """A region turned to have the probe on top."""

    def __init__(self, region: Region, probe: Edge) -> None:
        self.region, self._turns = region, _QUARTER_TURNS[probe]
        self.from_stored, self.size = shift(-region.x, -region.y), (region.width, region.height)
        for _ in range(self._turns):
            self.from_stored = Mapping(0, 1, 0, -1, 0, self.size[0] - 1) @ self.from_stored
            self.size = self.size[::-1]

    def spacing(self, stored: Point) -> Point:
        return stored[::-1] if self._turns % 2 else stored

    def heading(self, side: Edge) -> float:
        """1 if a needle from this edge of the stored frame runs to the right, -1 if to the left, else 0."""
        x, y = INWARD[side]
        return self.from_stored.xx * x + self.from_stored.xy * y

    def turn(self, image: np.ndarray) -> np.ndarray:
        return cv2.rotate(image, _ROTATIONS[self._turns]) if self._turns else image

    def for_network(self, frame: np.ndarray, mirror: bool) -> tuple[np.ndarray, Mapping]:
        """The network's image, and the mapping from its pixels to the stored frame's."""
        image = _shrink(self.turn(self.region.crop(frame)))
        to_stored = self.from_stored.inverse @ resized((model.SIZE, model.SIZE), self.size)
        if mirror:
            return cv2.flip(image, 1), to_stored @ mirrored(model.SIZE)
        return image, to_stored


def _shrink(image: np.ndarray) -> np.ndarray:
    """Resize without aliasing a thin needle. OpenCV's area filter is fast only when it halves."""
    side = model.SIZE
    while side * 1.6 < max(image.shape):
        side *= 2
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_LINEAR)
    while side > model.SIZE:
        side //= 2
        image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return image
