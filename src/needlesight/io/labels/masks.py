"""Mask images: a file for each labelled frame, or one file with a page for every frame."""

import re
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from needlesight.core.errors import InputError
from needlesight.io.folders import files_in
from needlesight.io.images import SUFFIXES, open_image
from needlesight.io.labels.marks import Mark, outline_mark

_AFFIX = re.compile(r"^(mask|label|seg)[-_ ]|[-_. ](mask|label|seg)$", re.IGNORECASE)


def read_masks(place: Path) -> list[Mark]:
    return [mark for path in (files_in(place, SUFFIXES) if place.is_dir() else [place]) for mark in _marks(path)]


def _marks(path: Path) -> list[Mark]:
    pages = (frame.pixels for frame in open_image(path))
    first = list(islice(pages, 2))
    if len(first) > 1:
        return [_mark(mask, n, f"{path}, page {n}") for n, mask in enumerate(chain(first, pages))]
    with Image.open(path) as image:  # a layer painted over the frame is its own mask, in any colour
        alpha = np.asarray(image.convert("RGBA"))[..., 3]
    return [_mark(alpha if np.ptp(alpha) else first[0], _AFFIX.sub("", path.stem) + path.suffix, str(path))]


def _mark(mask: np.ndarray, frame: int | str, place: str) -> Mark:
    size, counts = (mask.shape[1], mask.shape[0]), np.bincount(mask.ravel())[1:]
    if not counts.any():
        return Mark(frame, place, size=size)
    # Soft edges and JPEG's ringing have many greys, where classes have a few.
    if 1 < np.count_nonzero(counts) < 8:
        values = ", ".join(map(str, np.flatnonzero(counts) + 1))
        raise InputError(f"{place} has the classes {values}; a mask is black but for the needle")
    lit = mask > mask.max() / 2
    if lit.mean() > 0.5:
        raise InputError(f"{place} is mostly lit; a mask is black but for the needle")
    _, parts, stats, _ = cv2.connectedComponentsWithStats(lit.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    points = np.argwhere(lit & (areas >= 0.04 * areas[1:].max())[parts])[:, ::-1]  # without a brush's stray specks
    mark = outline_mark(frame, place, points, size)
    assert mark.ends is not None
    chord = np.subtract(*mark.ends)
    length = np.linalg.norm(chord)
    if np.ptp(points @ (chord[1], -chord[0])) / length > max(4 * len(points) / length, 0.1 * length):
        raise mark.error("what is marked does not lie along one line, as one needle does")
    return mark
