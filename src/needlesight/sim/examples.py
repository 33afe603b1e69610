"""Labelled frames as the network sees them: the training set."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, beams_to_normal, mirrored, scale, shift
from needlesight.core.needle import Needle
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.display import displayed, filtered
from needlesight.sim.noise import Rng, between, chance, log_between
from needlesight.sim.overlay import draw_doppler
from needlesight.sim.placement import random_needle, random_path
from needlesight.sim.probe import BeamGrid, Probe
from needlesight.sim.scene import random_probe, random_scene

Scenes = Literal["mixed", "pairs", "normal frames of pairs"]
_CLEAR = 16  # pixels beyond a label that a needle's echo may reach
VISIBLE = 1.0  # below this a label would ask the network to guess


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    needle: Needle | None
    from_left: bool = False
    steer_deg: float | None = None

    @property
    def tip_in_view(self) -> bool:
        return self.needle is not None and model.inset(self.needle.tip) > 4

    def without_needle(self) -> "Example | None":
        """The wider side that the needle does not reach, reflected across the rest. None if there is too little."""
        if self.needle is None:
            return self
        ends = self.needle.tip[0], self.needle.tail[0]
        left, right = round(min(ends)) - _CLEAR, model.SIZE - round(max(ends)) - _CLEAR
        if self.steer_deg is not None or (kept := min(max(left, right), model.SIZE // 2)) < 70:
            return None
        side = self.image[:, :kept] if left > right else self.image[:, : -kept - 1 : -1]
        return Example(np.pad(side, ((0, 0), (0, model.SIZE - kept)), "symmetric"), None)

    def mirrored(self) -> "Example":
        """The mirror image, which no longer says which side the needle comes from."""
        needle = self.needle and mirrored(model.SIZE).needle(self.needle)
        return Example(cv2.flip(self.image, 1), needle, False, self.steer_deg and -self.steer_deg)


def random_example(rng: Rng, backgrounds: Backgrounds, scenes: Scenes = "mixed") -> Example:
    """About a third have no needle. Of mixed scenes, a sixth are steered."""
    steer_deg = between(rng, 3, 45) if chance(rng, 0.17) or scenes != "mixed" else None
    convex, present = steer_deg is None and chance(rng, 0.42), chance(rng, 0.68)
    leaves = present and not convex and chance(rng, 0.12 if steer_deg else 0.03)
    while True:
        probe = random_probe(rng, convex)
        grid = BeamGrid(probe, steer_deg or 0.0)
        pixel_to_mm = _random_view(rng, probe, steer_deg)
        needle = (random_path if leaves else random_needle)(rng, grid) if present else None
        label = needle and pixel_to_mm.inverse.needle(needle)
        if label:
            # A needle that leaves the image is labelled at the edge, where the locator claims no tip.
            inset = model.inset(label.tip)
            if label.length < 14 or not (-1 < inset < 2.5 if leaves else inset > 4):
                continue
        recorded = 0.4 if steer_deg else 0.5 if convex else 0.82
        recorded *= min(len(backgrounds) / 100, 1) ** 0.5  # a few frames would be learnt by heart
        scene = random_scene(rng, probe, backgrounds, recorded, steer_deg is not None)
        if chance(rng, 0.25 if scene.tissue.phantom else 0.04):  # with a needle or without, or it would be a clue
            scene = replace(scene, target_mm=(needle or random_needle(rng, grid)).tip)
        if needle and not convex and steer_deg is None and abs(needle.angle_deg) < 17 and chance(rng, 0.4):
            # A flat needle is a bright mirror, and so long that its far end is often out of the plane.
            look = replace(
                scene.echo, mirror=between(rng, 0.2, 0.6), aperture_deg=20, entry_fade=between(rng, 0.25, 0.6)
            )
            scene = replace(scene, echo=look)
        scan = scene.scan(Needle(needle.behind_tip(-9), needle.tail) if needle and leaves else needle, steer_deg or 0.0)
        if needle is None or scan.visibility > VISIBLE:
            break
    if scenes == "normal frames of pairs":
        to_normal, steer_deg = beams_to_normal(steer_deg or 0.0).inverse @ pixel_to_mm, None
        scan, pixel_to_mm, label = scene.scan(needle), to_normal, needle and to_normal.inverse.needle(needle)
    beams = filtered(rng, scan.beams)
    if steer_deg is None and chance(rng, 0.06):
        draw_doppler(beams, rng, convex)
    image = scan.grid.scan_convert(beams, pixel_to_mm, (model.SIZE, model.SIZE))
    example = Example(displayed(rng, image), label, chance(rng, 0.25), steer_deg)
    either_side = scenes == "mixed" and not example.from_left and steer_deg is None
    return example.mirrored() if either_side and chance(rng, 0.5) else example


def _random_view(rng: Rng, probe: Probe, steer_deg: float | None) -> Mapping:
    """Network pixels to millimetres. The image is seldom cut out of a screen exactly, and fans are often cropped."""
    left, top, right, bottom = probe.box
    width, height = right - left, bottom - top
    if chance(rng, 0.15 if steer_deg else 0.4):
        left, right = left - width * 0.15 * rng.random() ** 2, right + width * 0.15 * rng.random() ** 2
        top, bottom = top - height * 0.15 * rng.random() ** 2, bottom + height * 0.2 * rng.random() ** 2
    if probe.radius_mm and chance(rng, 0.6):
        cut = width * between(rng, 0, 0.28 if probe.half_fan > 0.75 else 0.14)
        left, right, bottom = left + cut, right - cut, bottom - height * between(rng, 0, 0.25)
    view = shift(left, top) @ scale((right - left) / model.SIZE, (bottom - top) / model.SIZE) @ shift(0.5, 0.5)
    return beams_to_normal(steer_deg or 0.0) @ view


def varied(rng: Rng, example: Example) -> Example:
    """A recorded frame as another view, gain and recorder might show it. A steered one keeps its beams' angles."""
    middle, steered = (model.SIZE - 1) / 2, example.steer_deg is not None
    for _ in range(10):
        zoom, turn = log_between(rng, 0.8, 1.3), 0 if steered else rng.normal(0, 0.07)
        stretch = 1 if steered else log_between(rng, 0.8, 1.25)
        moved = shift(middle + rng.normal(0, 16), middle + rng.normal(0, 10) + 100 * (zoom - 1))
        view = moved @ Mapping(zoom * stretch, -turn, 0, turn, zoom, 0) @ shift(-middle, -middle)
        if not example.needle or model.inset(view(example.needle.tip)) > 6:
            break
    else:
        view = Mapping()
    image = filtered(rng, view.warp(example.image, (model.SIZE, model.SIZE)) * np.float32(1 / 255))
    example = replace(example, image=displayed(rng, image), needle=example.needle and view.needle(example.needle))
    return example.mirrored() if not steered and chance(rng, 0.5) else example
