"""CVAT's XML 1.1, for images and for video."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.mapping import Size
from needlesight.core.needle import Point
from needlesight.io.labels.marks import Mark, line_mark, needle_classes, outline_mark

_SHAPES = ("polyline", "points", "skeleton", "polygon")
_NO_NEEDLE = re.compile(r"no[-_ ]?needle|empty", re.IGNORECASE)
_Drawn = dict[tuple[int | str, Size | None], list[tuple[str, Element]]]  # each frame's shapes, with their classes


def read_cvat(path: Path) -> list[Mark]:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotations":
            raise ValueError
        drawn = _by_frame(root)
        wanted = needle_classes((name for each in drawn.values() for name, s in each if s.tag in _SHAPES), path)
        return [mark for (frame, size), shapes in drawn.items() for mark in _marks(path, frame, size, shapes, wanted)]
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not a whole export in the format CVAT 1.1") from error


def _by_frame(root: Element) -> _Drawn:
    drawn: _Drawn = defaultdict(list)
    for image in root.iterfind("image"):
        size = int(image.attrib["width"]), int(image.attrib["height"])
        drawn[image.attrib["name"], size] += [(shape.get("label", ""), shape) for shape in image]
    width, height = (root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    video_size = (int(width), int(height)) if width and height else None
    for track in root.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            drawn[int(shape.attrib["frame"]), video_size].append((track.get("label", ""), shape))
    return drawn


def _marks(
    path: Path, frame: int | str, size: Size | None, shapes: list[tuple[str, Element]], wanted: set[str]
) -> Iterator[Mark]:
    place = f"{path}, frame {frame}"
    for name, shape in shapes:
        if shape.tag in ("box", "mask", "ellipse") and "needle" in name.casefold() and shape.get("outside") != "1":
            raise InputError(f"{place}: the needle is a {shape.tag}; draw it as a polyline, or export mask images")
    shown = [(name, s) for name, s in shapes if name in wanted and s.tag in _SHAPES and s.get("outside") != "1"]
    singles: list[tuple[str, Point]] = []  # tip and tail may be points of their own classes
    lines = []
    for name, shape in shown:
        parts = shape.findall("points") if shape.tag == "skeleton" else [shape]
        points = [(part.get("label", name), at) for part in parts if part.get("outside") != "1" for at in _points(part)]
        if shape.tag == "polygon":
            lines.append(outline_mark(frame, place, np.array([at for _, at in points]), size))
        elif len(points) == 1:
            singles += points
        elif points:
            lines.append(line_mark(frame, place, points, size))
    if singles and len(lines) == 1 and lines[0].ends:  # a shaft with a point for its tip
        lines = [line_mark(frame, place, [("", lines[0].ends[0]), *singles, ("", lines[0].ends[1])], size)]
    elif singles:
        lines.append(line_mark(frame, place, singles, size))
    yield from lines
    if not lines and any(shape.tag == "tag" and _NO_NEEDLE.fullmatch(name) for name, shape in shapes):
        yield Mark(frame, place, size=size)


def _points(shape: Element) -> list[Point]:
    """CVAT measures from the corner of the first pixel."""
    pairs = (pair.split(",") for pair in shape.attrib["points"].split(";"))
    return [(float(x) - 0.5, float(y) - 0.5) for x, y in pairs]
