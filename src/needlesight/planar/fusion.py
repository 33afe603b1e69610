"""Brightening the needle in the normal frame."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.mapping import Mapping
from needlesight.core.needle import Needle
from needlesight.core.result import Result

DEFAULT_GAIN = 1.5


def check_gain(gain: float) -> None:
    if not 1 <= gain <= 2:
        raise InputError(f"the gain must be from 1 to 2, got {gain}")


def enhance(frame: np.ndarray, result: Result, gain: float = DEFAULT_GAIN) -> np.ndarray:
    """A copy of the frame in which a band along the needle is min(gain × echo, 255).

    The echo is the steered frame's for a pair, else the frame's own. Only a needle that was seen is brightened.
    """
    check_gain(gain)
    shown = frame.copy()
    if result.needle is None or result.state != "seen":
        return shown
    band = _band(result.needle, result.band_px, frame.shape[:2])
    pixels = shown.reshape(frame.shape[0] * frame.shape[1], -1)[:, :3]  # an alpha channel is not an echo
    if result.steered_band is not None and len(result.steered_band) != len(band.flat):
        raise InputError(f"this result is not from a frame of shape {frame.shape}")
    for channel in pixels.T:
        echo = own = channel[band.flat].astype(np.float32)
        if result.steered_band is not None:
            echo = np.where(np.isnan(result.steered_band), own, result.steered_band)
        channel[band.flat] = own + band.share * (np.minimum(gain * echo, 255) - own) + 0.5
    return shown


def steered_band(
    steered: np.ndarray, normal_to_steered: Mapping, needle: Needle, half_width: float, shape: tuple[int, ...]
) -> np.ndarray:
    """The steered frame's value at each pixel of the band in the normal frame, or NaN beyond its beams."""
    band, m = _band(needle, half_width, shape), normal_to_steered
    x, y = m.xx * band.x + (m.xy * band.y + m.x0), m.yx * band.x + (m.yy * band.y + m.y0)
    values = cv2.remap(steered, np.asarray(x, np.float32), np.asarray(y, np.float32), cv2.INTER_LINEAR).astype(
        np.float32
    )
    values[(x < 0) | (x > steered.shape[1] - 1) | (y < 0) | (y > steered.shape[0] - 1)] = np.nan
    return values[band.kept]


class _Band(NamedTuple):
    """`x` and `y` broadcast to a grid around the needle. Its `kept` pixels have a `flat` index and a weight."""

    x: np.ndarray
    y: np.ndarray
    kept: np.ndarray
    flat: np.ndarray
    share: np.ndarray


@functools.lru_cache(maxsize=1)  # a pair's band is wanted twice
def _band(needle: Needle, half_width: float, shape: tuple[int, ...]) -> _Band:
    """The cost follows the band, not the frame."""
    major = int(abs(needle.direction[1]) > abs(needle.direction[0]))
    tip, tail, direction = (p[::-1] if major else p for p in (needle.tip, needle.tail, needle.direction))
    extent = shape if major else shape[::-1]
    first = min(max(int(min(tip[0], tail[0]) - half_width), 0), extent[0] - 1)
    last = min(max(int(max(tip[0], tail[0]) + half_width), first), extent[0] - 1)
    u = np.arange(first, last + 1, dtype=np.float32)[None]
    reach = math.ceil(half_width / abs(direction[0]))
    du = u - tip[0]
    v = np.rint(tip[1] + du * (direction[1] / direction[0])) + np.arange(-reach, reach + 1, dtype=np.float32)[:, None]
    dv = v - tip[1]
    ahead, aside = du * direction[0] + dv * direction[1], du * direction[1] - dv * direction[0]
    # The band ends sharply at the tip: a glow beyond it would overstate the depth.
    share = (2 - 2 / half_width * np.abs(aside)).clip(0, 1) * (2 - ahead).clip(0, 1)
    kept = (share > 0) & (v >= 0) & (v < extent[1]) & (ahead > -needle.length - half_width)
    x, y = (v, u) if major else (u, v)
    return _Band(x, y, kept, (y.astype(np.intp) * shape[1] + x.astype(np.intp))[kept], share[kept])
