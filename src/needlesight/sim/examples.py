"""Labelled frames as the network sees them: the training set."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, beams_to_normal, mirrored, scale, shift
from needlesight.core.needle import Needle
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.noise import Rng, between, blur, chance, log_between, white
from needlesight.sim.overlay import draw_doppler, draw_overlay
from needlesight.sim.placement import random_needle, random_path
from needlesight.sim.probe import BeamGrid, Probe
from needlesight.sim.scene import random_probe, random_scene

VISIBLE = 1.0  # below this a label would ask the network to guess


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    needle: Needle | None
    from_left: bool = False
    steer_deg: float | None = None

    def mirrored(self) -> "Example":
        """The mirror image, which no longer says which side the needle comes from."""
        needle = self.needle and mirrored(model.SIZE).needle(self.needle)
        return Example(cv2.flip(self.image, 1), needle, False, self.steer_deg and -self.steer_deg)


def random_example(rng: Rng, backgrounds: Backgrounds) -> Example:
    """About a third have no needle, and a sixth are steered."""
    steer_deg = between(rng, 3, 45) if chance(rng, 0.17) else None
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
            inset = min(*label.tip, *(model.SIZE - 1 - at for at in label.tip))
            if label.length < 14 or not (-1 < inset < 2.5 if leaves else inset > 4):
                continue
        recorded = 0.4 if steer_deg else 0.5 if convex else 0.82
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
    beams = _process(rng, scan.beams)
    if steer_deg is None and chance(rng, 0.06):
        draw_doppler(beams, rng, convex)
    image = grid.scan_convert(beams, pixel_to_mm, (model.SIZE, model.SIZE))
    example = Example(_record(rng, image), label, chance(rng, 0.25), steer_deg)
    return example.mirrored() if not example.from_left and steer_deg is None and chance(rng, 0.5) else example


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


def _process(rng: Rng, beams: np.ndarray) -> np.ndarray:
    """A scanner's own filters, which act on needle and tissue alike."""
    if chance(rng, 0.3):
        beams = blur(beams, between(rng, 0.4, 1.3), between(rng, 0.3, 0.8))
    elif chance(rng, 0.2):
        amount = between(rng, 0.3, 1)
        beams = cv2.addWeighted(beams, 1 + amount, blur(beams, 1.5, 1.5), -amount, 0)
    if chance(rng, 0.12):  # speckle reduction, which keeps edges
        share = between(rng, 0.4, 0.9)
        beams = cv2.addWeighted(beams, 1 - share, cv2.medianBlur(beams, 3 if chance(rng, 0.6) else 5), share, 0)
    if chance(rng, 0.3):
        beams = beams + white(rng, beams.shape) * np.float32(between(rng, 0, 0.025))
    if chance(rng, 0.15):  # one end of the probe off the skin
        ramp = np.clip((np.linspace(0, 1, beams.shape[1], dtype=np.float32) - between(rng, 0, 0.1)) * 12, 0.1, 1)
        beams = beams * (ramp if chance(rng, 0.5) else ramp[::-1])
    return beams


def _record(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Grey map, annotations and compression."""
    grey_map = 255 * between(rng, 0.75, 1.2) * np.linspace(0, 1, 256) ** log_between(rng, 0.65, 1.4)
    grey_map += between(rng, 0, 20) if chance(rng, 0.2) else 0
    frame = cv2.LUT(cv2.convertScaleAbs(np.maximum(image, 0), alpha=255), np.minimum(grey_map, 255).astype(np.uint8))
    if chance(rng, 0.3):
        draw_overlay(frame, rng)
    if chance(rng, 0.15):
        _, packed = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, int(between(rng, 50, 95))])
        return np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return frame
