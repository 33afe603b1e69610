"""Bringing any pixel type to 8-bit grey, the same way for every container."""

import numpy as np

from needlesight.core.frame import grey


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Deep images rarely fill their type, as with 12 bits in 16, so the depth is judged from the values.

    The result never shares memory with a mapped file.
    """
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        low, high = float(values.min()), float(values.max())
        if low < -0.05 * max(high, 0):  # decibels, or centred on zero
            values = np.rint((values - low) * (255 / (high - low or 1)))
        elif high <= 1 and pixels.dtype.kind in "fb":
            values = np.rint(values * 255)
        else:
            bits = int(high).bit_length()
            values = np.floor(np.rint(values) / 2.0 ** max(bits + bits % 2 - 8, 0))
        pixels = np.clip(values, 0, 255).astype(np.uint8)
    return np.require(grey(pixels), requirements=["C", "O"])
