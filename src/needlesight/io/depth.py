"""Bringing any pixel type to 8-bit grey, the same way for every container."""

import math

import numpy as np

from needlesight.core.frame import grey


class GreyScale:
    """Deep images rarely fill their type, as with 12 bits in 16, so the depth is judged from the values.

    One of these serves a whole recording, so that a darker frame is not scaled up and the picture does not flicker.
    """

    def __init__(self) -> None:
        self._low, self._high = math.inf, -math.inf

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """The result never shares memory with a mapped file."""
        if pixels.dtype != np.uint8:
            pixels = np.clip(self._scaled(pixels), 0, 255).astype(np.uint8)
        return np.require(grey(pixels), requirements=["C", "O"])

    def _scaled(self, pixels: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        low = self._low = min(self._low, float(values.min()))
        high = self._high = max(self._high, float(values.max()))
        if low < -0.2 * max(high, 0):  # decibels, or centred on zero
            return np.rint((values - low) * (255 / (high - low or 1)))
        whole = pixels.dtype.kind in "ui"
        # Resampled floats overshoot their range a little.
        bits = int(high if whole else high / 1.2).bit_length()
        if bits <= 1 and not whole:
            return np.rint(values * 255)
        return np.floor(np.rint(values) / 2.0 ** max(bits + bits % 2 - 8, 0))
