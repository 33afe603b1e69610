"""One probe on one piece of tissue, and the frames that it gives."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needlesight.core.needle import Needle, Point
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.canvas import Canvas, Optics, Trace, sample
from needlesight.sim.clutter import draw_clutter, draw_target
from needlesight.sim.echo import Echo, draw_needle, random_echo
from needlesight.sim.noise import Rng, between, chance, log_between, speckle
from needlesight.sim.probe import BeamGrid, Probe
from needlesight.sim.tissue import Tissue, random_tissue


@dataclass(frozen=True)
class Scan:
    """Beams before scan conversion, 0 to 1, and how far the needle stands out of the clutter around it."""

    grid: BeamGrid
    beams: np.ndarray
    visibility: float


@dataclass(frozen=True)
class Scene:
    probe: Probe
    optics: Optics
    tissue: Tissue
    echo: Echo
    seed: int
    target_mm: Point | None = None

    def scan(self, needle: Needle | None, steer_deg: float = 0.0) -> Scan:
        """Scan a needle given in the probe's millimetres."""
        grid = BeamGrid(self.probe, steer_deg)
        rng = np.random.default_rng(self.seed)
        # Beams from another angle see the same anatomy through other speckle.
        grain_rng = np.random.default_rng([self.seed, round(steer_deg) % 360])
        grain = speckle(grain_rng, grid.shape, self.optics.lateral, self.optics.axial)
        canvas = Canvas(grid, self.optics, self.tissue.scan(grid, grain), grain)
        draw_clutter(canvas, rng, self.tissue.phantom, recorded=self.tissue.speckle_depth == 0)
        if self.target_mm:
            draw_target(canvas, rng, self.target_mm)
        shaft = draw_needle(canvas, needle, self.echo) if needle else None
        beams = _saturate(canvas.develop())
        return Scan(grid, beams, _visibility(beams, canvas.tissue, shaft) if shaft else 0.0)


def _saturate(beams: np.ndarray) -> np.ndarray:
    """Bend the top of the grey scale, as scanners do, so that bright echoes keep some texture."""
    return np.minimum(cv2.min(beams, beams * np.float32(0.55) + np.float32(0.32)), 1)


def _visibility(beams: np.ndarray, tissue: np.ndarray, shaft: Trace) -> float:
    """The shaft's contrast over the tissue's own variation, summed along its length as an observer would."""
    if len(shaft.rows) < 2:
        return 0.0
    contrast = np.maximum(sample(beams, shaft) - np.minimum(sample(tissue, shaft), 1), 0)
    nearby = np.stack([sample(tissue, shaft.moved(rows=rows)) for rows in (-6, -3, 0, 3, 6)])
    length = math.hypot(np.ptp(shaft.columns), np.ptp(shaft.rows))
    front = contrast[: len(contrast) // 3 + 1].mean()
    return float(min(contrast.mean(), 1.5 * front) / (nearby.std(0).mean() + 0.02) * math.sqrt(min(length, 120) / 40))


def random_probe(rng: Rng, convex: bool) -> Probe:
    if not convex:
        width = between(rng, 25, 55)
        return Probe(width, width * log_between(rng, 0.55, 1.4), beams=256)
    if chance(rng, 0.25):  # endocavity and micro-convex
        radius = between(rng, 9, 20)
        return Probe(radius * math.radians(between(rng, 90, 175)), between(rng, 45, 90), radius)
    radius = between(rng, 35, 70)
    return Probe(radius * math.radians(between(rng, 45, 80)), between(rng, 60, 150), radius, beams=192)


def random_scene(rng: Rng, probe: Probe, backgrounds: Backgrounds, recorded: float, steered: bool = False) -> Scene:
    """`recorded` is the chance that the tissue is one of the backgrounds."""
    convex = probe.radius_mm is not None
    optics = Optics(
        lateral=between(rng, 1.0, 2.6) if convex else log_between(rng, 0.9, 3.3 if steered else 2.6),
        axial=between(rng, 0.7, 1.5) if convex else log_between(rng, 0.55, 1.2),
        haze=between(rng, 2, 4),
        graininess=between(rng, 0.05, 0.4) if convex else 0.35 * rng.random() ** 2,
        additive=rng.random() ** 2,
    )
    tissue = random_tissue(rng, probe, optics, backgrounds, recorded)
    return Scene(probe, optics, tissue, random_echo(rng, convex, steered), int(rng.integers(2**31)))
