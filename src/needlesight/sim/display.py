"""What a scanner and its recorder do to a picture once it is formed."""

import cv2
import numpy as np

from needlesight.sim.noise import Rng, between, blur, chance, log_between, white
from needlesight.sim.overlay import draw_overlay


def filtered(rng: Rng, beams: np.ndarray) -> np.ndarray:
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


def displayed(rng: Rng, image: np.ndarray) -> np.ndarray:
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
