"""Brightening the needle in the normal frame."""

import math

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
    rows, columns, share = _band(result.needle, result.band_px, frame.shape)
    pixels = shown.reshape(frame.shape[0] * frame.shape[1], -1)[:, :3]  # an alpha channel is not an echo
    index = rows * frame.shape[1] + columns
    own = pixels[index].astype(np.float32)
    echo = own
    if result.steered_band is not None:
        if len(result.steered_band) != len(own):
            raise InputError(f"this result is not from a frame of shape {frame.shape}")
        echo = np.where(np.isnan(result.steered_band[:, None]), own, result.steered_band[:, None])
    pixels[index] = own + share[:, None] * (np.minimum(gain * echo, 255) - own) + 0.5
    return shown


def steered_band(
    steered: np.ndarray, normal_to_steered: Mapping, needle: Needle, half_width: float, shape: tuple[int, ...]
) -> np.ndarray:
    """The steered frame's value at each pixel of the band in the normal frame, or NaN beyond its beams."""
    rows, columns, _ = _band(needle, half_width, shape)
    x, y = (normal_to_steered.matrix @ np.stack([columns, rows, np.ones_like(rows)])).astype(np.float32)
    # OpenCV takes maps under 32,768 wide, so the list is folded.
    folded = (np.resize(values, (len(values) // 1024 + 1, 1024)) for values in (x, y))
    values = cv2.remap(steered, next(folded), next(folded), cv2.INTER_LINEAR).ravel()[: len(x)].astype(np.float32)
    values[(x < 0) | (x > steered.shape[1] - 1) | (y < 0) | (y > steered.shape[0] - 1)] = np.nan
    return values


def _band(needle: Needle, half_width: float, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and feathered weights of the pixels along a needle. The cost follows the band, not the frame."""
    major = int(abs(needle.direction[1]) > abs(needle.direction[0]))
    tip, tail, direction = (p[::-1] if major else p for p in (needle.tip, needle.tail, needle.direction))
    extent = shape[:2] if major else shape[1::-1]
    first, last = min(tip[0], tail[0]) - half_width, max(tip[0], tail[0]) + half_width
    u = np.arange(max(int(first), 0), min(int(last) + 1, extent[0]))[:, None]
    reach = math.ceil(half_width / abs(direction[0]))
    v = np.rint(tip[1] + (u - tip[0]) * direction[1] / direction[0]).astype(int) + np.arange(-reach, reach + 1)
    du, dv = (u - tip[0]).astype(np.float32), (v - tip[1]).astype(np.float32)
    ahead, aside = du * direction[0] + dv * direction[1], du * direction[1] - dv * direction[0]
    # The band ends sharply at the tip: a glow beyond it would overstate the depth.
    share = np.clip(2 - 2 / half_width * np.abs(aside), 0, 1) * np.clip(2 - ahead, 0, 1)
    keep = (share > 0) & (v >= 0) & (v < extent[1]) & (ahead > -needle.length - half_width)
    u, v = np.broadcast_to(u, v.shape)[keep], v[keep]
    return (u, v, share[keep]) if major else (v, u, share[keep])
