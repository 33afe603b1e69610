"""The medium around the needle: a recorded frame, or tissue and phantoms made of speckle."""

from dataclasses import dataclass

import cv2
import numpy as np

from needlesight.sim.backgrounds import Backgrounds, Crop
from needlesight.sim.gel import random_gel
from needlesight.sim.imaging import Imaging
from needlesight.sim.noise import Rng, between, chance, clouds, sometimes
from needlesight.sim.probe import BeamGrid, Probe


@dataclass(frozen=True)
class Tissue:
    """Brightness on the unsteered grid, 0 to 1, and how much speckle is still to be added to it."""

    brightness: np.ndarray
    speckle_depth: float = 0.0
    phantom: bool = False
    recorded: bool = False
    clip: Crop | None = None  # where the brightness changes from frame to frame
    outline: np.ndarray | None = None  # where a recorded frame has margins: 1 inside them

    def scan(self, grid: BeamGrid, speckle: np.ndarray, clip_frame: int = 0) -> np.ndarray:
        """Its brightness on a grid, steered or not, with the speckle of those beams."""
        brightness = self.clip.at(clip_frame) if self.clip and clip_frame else self.brightness
        image = grid.from_unsteered(brightness)
        if self.speckle_depth:
            # Log compression makes speckle additive, until the dark end clips it.
            log_speckle = cv2.log(speckle + np.float32(0.1))
            image = image + log_speckle * np.minimum(image * 2, 0.5) * self.speckle_depth
        return np.maximum(image, 0, dtype=np.float32)


def random_tissue(
    rng: Rng, probe: Probe, imaging: Imaging, backgrounds: Backgrounds, recorded_share: float
) -> Tissue:
    """One of the backgrounds, `recorded_share` of the time; or else a phantom or soft tissue."""
    shape = (probe.samples, probe.beams)
    if backgrounds and chance(rng, recorded_share):
        return _recorded_tissue(rng, shape, backgrounds)
    if chance(rng, 0.8 if probe.is_convex else 0.35):
        brightness = random_gel(rng, shape, imaging) * _attenuation(rng, shape[0], most=0.8)
        return Tissue(brightness, speckle_depth=between(rng, 0.12, 0.6), phantom=True)
    return soft_tissue(rng, shape)


def soft_tissue(rng: Rng, shape: tuple[int, int]) -> Tissue:
    """Broad layers and fine streaks, on a grid of (rows, columns)."""
    level = between(rng, 0.18, 0.5)
    layer_depth = between(rng, 0.08, 0.3)
    layers = clouds(rng, shape, across=between(rng, 1, 6), down=between(rng, 3, 14))
    streak_depth = 0.25 * rng.random() ** 2
    streaks = clouds(rng, shape, across=between(rng, 6, 24), down=between(rng, 25, 80))
    variation = layer_depth * layers + streak_depth * streaks
    brightness = level * np.maximum(1 + variation, 0.05) * _attenuation(rng, shape[0], most=0.5)
    return Tissue(brightness, speckle_depth=between(rng, 0.15, 0.6))


def _recorded_tissue(rng: Rng, shape: tuple[int, int], backgrounds: Backgrounds) -> Tissue:
    crop = backgrounds.crop(rng, shape)
    image = crop.at()
    if crop.moves:
        return Tissue(image, recorded=True, clip=crop)
    if chance(rng, 0.25):  # blended with another
        share = np.clip(0.5 + clouds(rng, shape, across=1, down=2), 0, 1)
        image += share * (backgrounds.crop(rng, shape).at() - image)
    image *= np.float32(between(rng, 0.6, 1.15))
    if chance(rng, 0.25):  # a high gain, which may rise with depth
        lift = np.linspace(between(rng, 0, 0.2), between(rng, 0, 0.3), shape[0], dtype=np.float32)
        image += lift[:, None] * (1 - image)
    return Tissue(image, speckle_depth=sometimes(rng, 0.2, 0.05, 0.3), recorded=True)


def _attenuation(rng: Rng, rows: int, most: float) -> np.ndarray:
    """A gain for each row, which loses up to the share `most` by the last, or rises a little."""
    deepest_gain = 1 - most * between(rng, -0.3, 1)
    return np.linspace(1, deepest_gain, rows, dtype=np.float32)[:, None]
