"""One example, as other scanners, gains and recorders would show it."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, shift
from needlesight.sim.example import Example
from needlesight.sim.noise import (
    Rng,
    between,
    blur,
    chance,
    clouds,
    log_between,
    random_seed,
    random_speckle,
    sometimes,
    white,
)
from needlesight.sim.overlay import draw_overlay

_Filter = Callable[[np.ndarray], np.ndarray]
_SHAPE = (model.SIZE, model.SIZE)
_VIEW_TRIES = 10
_LEAST_INSET_PX = 6  # of a labelled tip, in a new view
_BRIGHTEST_TISSUE = 0.85  # of white; any brighter would hide the needle that the label promises
_LEVEL_SINE = 0.2  # of a needle's angle to the probe's face: about 12°
# Few needles are level, so with these shares an upside-down frame is no clue to a needle.
_UPSIDE_DOWN_LEVEL_SHARE = 0.3
_UPSIDE_DOWN_EMPTY_SHARE = 0.05
_MAGNIFIED_SHARE = 0.27
_ZOOMS = (1.15, 2.2)
_TIP_PLACES = (0.2, 0.8)  # where a magnified tip may be, as shares of the image's side


def restyled(rng: Rng, example: Example) -> Example:
    """Through a random scanner's filters, grey map, annotations and compression.

    An unsteered example may also be mirrored, and be told which side its needle comes from.
    """
    steered = example.steer_deg is not None
    pictures = [each for each in (example.image, example.reference) if each is not None]
    # Filters move a tip a little, and pairs are for precise work.
    if chance(rng, 0.35 if steered else 0.75):
        pictures = _filtered(rng, pictures)
    grey_map = _random_grey_map(rng, pictures[0])
    pictures = [cv2.LUT(picture, grey_map) for picture in pictures]
    if chance(rng, 0.1 if steered else 0.25):
        _annotate(rng, pictures)
    reference = None if example.reference is None else pictures[1]
    example = replace(example, image=_recorded(rng, pictures[0]), reference=reference)
    if steered:
        return example

    if chance(rng, 0.5):
        example = example.mirrored()
    could_be_from_left = example.needle is None or example.needle.direction[0] > -0.2
    # Half of needles come from the right, so these shares make the hint no clue to a needle.
    from_left = could_be_from_left and chance(rng, 0.3 if example.needle else 0.17)
    return replace(example, from_left=from_left)


def at_any_zoom(rng: Rng, example: Example) -> Example:
    """Sometimes magnified about its tip, as by a scanner's zoom or in the detector's close-ups."""
    leaves_image = example.needle and not example.tip_in_view
    if leaves_image or not chance(rng, _MAGNIFIED_SHARE):
        return example
    zoom = log_between(rng, *_ZOOMS)
    side_px = model.SIZE / zoom
    centre = np.array(example.needle.tip) if example.needle else rng.uniform(0, model.SIZE, 2)
    corner = centre - side_px * rng.uniform(*_TIP_PLACES, 2)
    view = model.magnified(corner, zoom)
    return replace(example.warped(view), sag=zoom * example.sag)


def either_way_up(rng: Rng, example: Example) -> Example:
    """Sometimes upside down, unless it is steered or its needle is steep.

    A linear probe with a level needle, as in brachytherapy, gives little sign of its edge.
    """
    needle = example.needle
    if example.steer_deg is not None or (needle and abs(needle.direction[1]) > _LEVEL_SINE):
        return example
    share = _UPSIDE_DOWN_LEVEL_SHARE if needle else _UPSIDE_DOWN_EMPTY_SHARE
    return example.upside_down() if chance(rng, share) else example


def varied(rng: Rng, example: Example) -> Example:
    """A user's labelled frame, restyled and in another view too."""
    for _ in range(_VIEW_TRIES):
        view = _random_warp(rng, keep_angles=example.steer_deg is not None)
        if not example.needle or model.inset(view(example.needle.tip)) > _LEAST_INSET_PX:
            return restyled(rng, example.warped(view))
    return restyled(rng, example)


def _random_warp(rng: Rng, keep_angles: bool) -> Mapping:
    zoom = log_between(rng, 0.8, 1.3)
    turn = 0 if keep_angles else rng.normal(0, 0.07)  # radians
    stretch = 1 if keep_angles else log_between(rng, 0.8, 1.25)
    centre_x = model.MIDDLE + rng.normal(0, 16)
    centre_y = model.MIDDLE + rng.normal(0, 10) + 100 * (zoom - 1)  # keeps the skin near the top
    about_centre = Mapping(xx=zoom * stretch, xy=-turn, yx=turn, yy=zoom)
    return shift(centre_x, centre_y) @ about_centre @ shift(-model.MIDDLE, -model.MIDDLE)


def _filtered(rng: Rng, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """Image processing acts on needle and tissue alike, and on every frame."""
    smooth = _random_smoothing(rng)
    pictures = [smooth(picture) for picture in pictures]
    if chance(rng, 0.3):
        sharpen = _random_sharpening(rng)
        pictures = [sharpen(picture) for picture in pictures]
    gain = _random_gain(rng)
    return [cv2.convertScaleAbs(picture * gain) for picture in pictures]


def _random_smoothing(rng: Rng) -> _Filter:
    kind = rng.random()
    if kind < 0.22:
        sigma_x = between(rng, 0.4, 1.6)
        sigma_y = between(rng, 0.3, 1.0)
        return lambda image: blur(image, sigma_x, sigma_y)
    if kind < 0.4:  # speckle reduction, which keeps edges
        grey_levels = between(rng, 12, 60)
        return lambda image: cv2.bilateralFilter(image, 5, sigmaColor=grey_levels, sigmaSpace=3)
    if kind < 0.48:
        share = between(rng, 0.4, 0.9)
        size = 3 if chance(rng, 0.7) else 5
        return lambda image: cv2.addWeighted(
            image, 1 - share, cv2.medianBlur(image, size), share, 0
        )
    if kind < 0.58:
        if chance(rng, 0.6):  # joins speckle up
            return lambda image: cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        return lambda image: cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((1, 3), np.uint8))
    return lambda image: image


def _random_sharpening(rng: Rng) -> _Filter:
    amount = between(rng, 0.3, 1.6)
    sigma = between(rng, 0.8, 3)
    return lambda image: cv2.addWeighted(image, 1 + amount, blur(image, sigma, sigma), -amount, 0)


def _random_gain(rng: Rng) -> np.ndarray:
    """A gain about 1 for each pixel."""
    gain = np.ones(_SHAPE, np.float32)
    if chance(rng, 0.45):
        depth = between(rng, 0.05, 0.3)
        gain += depth * clouds(rng, _SHAPE, across=between(rng, 0, 3), down=between(rng, 1, 5))
    if chance(rng, 0.22):
        speckle = random_speckle(rng, _SHAPE, between(rng, 0.6, 2.2), between(rng, 0.4, 1))
        gain *= 1 + between(rng, 0.05, 0.35) * (speckle - 1)
    if chance(rng, 0.12):  # one end of the probe off the skin
        across = np.linspace(0, 1, model.SIZE, dtype=np.float32)
        ramp = np.clip((across - between(rng, 0, 0.08)) * 12, 0.25, 1)
        gain *= ramp if chance(rng, 0.5) else ramp[::-1]
    return np.maximum(gain, 0.2)


def _random_grey_map(rng: Rng, image: np.ndarray) -> np.ndarray:
    """A table of 256 grey levels that suits the image."""
    gamma = log_between(rng, 0.6, 1.6)
    curve = np.linspace(0, 1, 256) ** gamma
    if chance(rng, 0.4):  # any rising curve
        knots = np.cumsum(np.exp(rng.normal(0, 0.45, 6)))
        curve = np.interp(curve, np.linspace(0, 1, 7), np.append(0, knots / knots[-1]))
    if chance(rng, 0.15):  # weak echoes are rejected
        curve = np.maximum(curve - between(rng, 0, 0.1), 0)
    bright_tissue = curve[int(np.percentile(image[::8, ::8], 90))]
    gain = min(log_between(rng, 0.6, 1.6), _BRIGHTEST_TISSUE / max(bright_tissue, 0.01))
    black_level = sometimes(rng, 0.2, 0, 30)
    return np.minimum(255 * gain * curve + black_level, 255).astype(np.uint8)


def _annotate(rng: Rng, pictures: list[np.ndarray]) -> None:
    """The same annotations on each picture, in place."""
    seed = random_seed(rng)
    just_added = chance(rng, 0.2)  # as a calliper may be, so that earlier frames lack it
    for picture in pictures[:1] if just_added else pictures:
        draw_overlay(picture, np.random.default_rng(seed))


def _recorded(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Noise and compression, which differ from frame to frame."""
    if chance(rng, 0.35):
        noise = white(rng, _SHAPE) * np.float32(between(rng, 0, 6))
        image = cv2.convertScaleAbs(image + noise * (image > 0))
    if chance(rng, 0.15):
        quality = int(between(rng, 45, 95))
        _, packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return image
