"""What scanners burn into the picture: rulers, text, guide dots, callipers, grey bars and Doppler boxes."""

import math

import cv2
import numpy as np

from needlesight.sim.noise import Rng, between, chance

_WORDS = ("MI 1.1", "TIs 0.2", "3 cm", "Gn 64", "FR 23Hz", "D 4.0", "LEFT", "10 MHz", "DR 65", "B")


def draw_doppler(beams: np.ndarray, rng: Rng, convex: bool) -> None:
    """A colour box's outline and a cursor, in place. On the beam grid, so a fan's box has straight, slanting sides."""
    rows, columns = beams.shape
    left, top = between(rng, 0.05, 0.5) * columns, between(rng, 0.03, 0.45) * rows
    right, bottom = left + between(rng, 0.2, 0.45) * columns, top + between(rng, 0.2, 0.5) * rows
    lean = 0.0 if convex or chance(rng, 0.5) else between(rng, -0.45, 0.45) * (bottom - top)
    corners = np.array([(left, top), (right, top), (right + lean, bottom), (left + lean, bottom)])
    lines = np.zeros(beams.shape, np.uint8)
    cv2.polylines(lines, [corners.astype(np.int32)], True, (255,), 1, cv2.LINE_AA)
    if chance(rng, 0.3):
        middle = int(between(rng, left, right))
        cv2.line(lines, (middle, 0), (int(middle + lean * rows / (bottom - top)), rows), (255,), 1, cv2.LINE_AA)
    np.maximum(beams, lines * np.float32(between(rng, 0.3, 1) / 255), out=beams)


def draw_overlay(image: np.ndarray, rng: Rng) -> None:
    """Annotate a uint8 frame in place."""
    height, width = image.shape
    ink, unit = (between(rng, 120, 255),), max(width // 256, 1)

    def anywhere() -> tuple[int, int]:
        return int(rng.random() * width), int(rng.random() * height)

    def near_edge() -> int:
        inset = between(rng, 0.01, 0.1)
        return int(width * (inset if chance(rng, 0.5) else 1 - inset))

    if chance(rng, 0.6):
        x, ticks = near_edge(), chance(rng, 0.5)
        for n, y in enumerate(np.arange(2, height, height / between(rng, 6, 30)).astype(int)):
            size = unit * (2 if n % 5 == 0 else 1)
            cv2.rectangle(image, (x - size * (1 + ticks) + 1, y - size // 2), (x + size // 2, y), ink, -1)
    x, y = near_edge() - 12 * unit, anywhere()[1]
    for _ in range(rng.integers(7)):
        x, y = anywhere() if chance(rng, 0.25) else (x, y + 8 * unit)
        word = _WORDS[rng.integers(len(_WORDS))]
        cv2.putText(image, word, (x, y), cv2.FONT_HERSHEY_SIMPLEX, between(rng, 0.2, 0.4) * unit, ink, 1, cv2.LINE_AA)
    if chance(rng, 0.3):
        (x, y), angle = anywhere(), between(rng, 0.4, 2.7)
        for step in np.arange(-width, width, between(rng, 6, 30) * unit):
            centre = (int(x + step * math.cos(angle)), int(y + step * math.sin(angle)))
            cv2.circle(image, centre, unit - chance(rng, 0.5), ink, -1, cv2.LINE_AA)
    if chance(rng, 0.12):  # a needle guide's solid line, from edge to edge
        (x, y), angle = anywhere(), between(rng, 0.4, 2.7)
        dx, dy = int(2 * width * math.cos(angle)), int(2 * width * math.sin(angle))
        cv2.line(image, (x - dx, y - dy), (x + dx, y + dy), ink, 1, cv2.LINE_AA)
    for _ in range(rng.poisson(0.4)):
        cv2.drawMarker(image, anywhere(), ink, cv2.MARKER_CROSS, 7 * unit)
    if chance(rng, 0.15):
        cv2.circle(image, anywhere(), int(between(rng, 4, 14) * unit), ink, 1, cv2.LINE_AA)
    if chance(rng, 0.2):
        x, y = near_edge(), anywhere()[1]
        bar = image[y : y + height // 4, x : x + 5 * unit]
        bar[:] = np.linspace(255, 0, len(bar))[:, None]
