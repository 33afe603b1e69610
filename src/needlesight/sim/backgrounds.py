"""Recorded needle-free frames, laid out one column a beam so that any probe can scan them."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from needlesight.core.mapping import Mapping, resized, scale, shift
from needlesight.sim.noise import Rng, between, chance

_KEPT = (384, 384)


def unwrap(frame: np.ndarray) -> np.ndarray:
    """Cut away black margins and, if the frame is a fan, straighten its beams. The probe is on top."""
    lit = cv2.morphologyEx((frame > 3).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    x, y, width, height = cv2.boundingRect(lit)
    if min(width, height) < 32:
        return cv2.resize(frame, _KEPT, interpolation=cv2.INTER_AREA)
    frame, lit = frame[y : y + height, x : x + width], lit[y : y + height, x : x + width]
    rows = np.arange(int(0.08 * height), int(0.4 * height))
    left, right = (np.polyfit(rows, ends, 1) for ends in (lit[rows].argmax(1), width - 1 - lit[rows, ::-1].argmax(1)))
    if left[0] > -0.15 or right[0] < 0.15:
        return cv2.resize(frame, _KEPT, interpolation=cv2.INTER_AREA)
    apex_y = (right[1] - left[1]) / (left[0] - right[0])
    apex_x = np.polyval(left, apex_y)
    angle = np.linspace(math.atan(left[0]), math.atan(right[0]), _KEPT[0])[None] * 0.94
    reach = np.linspace(max(-apex_y, 0) / math.cos(angle.max()) + 3, height - apex_y - 3, _KEPT[1])[:, None]
    columns, rows = apex_x + reach * np.sin(angle), apex_y + reach * np.cos(angle)
    return cv2.remap(frame, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)


class Backgrounds:
    """Groups of frames. Each group is drawn from equally often, however many frames it has."""

    def __init__(self, groups: Iterable[Sequence[np.ndarray]] = ()) -> None:
        self._groups: list[list[np.ndarray]] = []
        for group in groups:
            self.add(group)

    def add(self, group: Sequence[np.ndarray]) -> None:
        if group:
            self._groups.append([unwrap(frame) for frame in group])

    def __len__(self) -> int:
        return sum(map(len, self._groups))

    def draw(self, rng: Rng, shape: tuple[int, int]) -> np.ndarray:
        """A random crop, 0 to 1. Shearing it brings real fascia to the angles that needles take."""
        group = self._groups[rng.integers(len(self._groups))]
        frame = group[rng.integers(len(group))]
        keep_x, keep_y = 1 - 0.45 * rng.random() ** 2, 1 - 0.45 * rng.random() ** 2
        slope = between(rng, -0.5, 0.5) if chance(rng, 0.3) else between(rng, -0.06, 0.06)
        left, top = rng.random() * (1 - keep_x) * _KEPT[0], rng.random() ** 3 * (1 - keep_y) * _KEPT[1]
        shear = Mapping(yx=slope, y0=max(-slope * _KEPT[0], 0) * rng.random())
        to_frame = shift(left, top) @ scale(keep_x, keep_y) @ shear @ resized((shape[1], shape[0]), _KEPT)
        crop = to_frame.inverse.warp(frame, (shape[1], shape[0]), cv2.BORDER_REFLECT)
        return (cv2.flip(crop, 1) if chance(rng, 0.5) else crop).astype(np.float32) / 255
