"""A label as its file states it, and the needle that it stands for in its frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame
from needlesight.core.mapping import Size
from needlesight.core.needle import INWARD, Needle, Point

_FLAT = math.sin(math.radians(10))


@dataclass(frozen=True)
class Mark:
    frame: int | str  # an index from 0, or an image's name
    place: str  # for messages
    ends: tuple[Point, Point] | None = None  # None says that there is no needle
    tip_first: bool = False  # False where the file does not say which end is the tip
    size: Size | None = None  # of the picture that was labelled

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def needle_in(self, frame: Frame) -> Needle | None:
        height, width = frame.pixels.shape
        if self.size and self.size != (width, height):
            drawn = "{} × {}".format(*self.size)
            raise self.error(f"it was drawn on {drawn} pixels, and its frame has {width} × {height}")
        if self.ends is None:
            return None
        slack = 1 + 0.01 * max(width, height)
        # Tilted beams reach past the normal frame's sides.
        beside = slack + height * abs(math.sin(math.radians(frame.steer_deg or 0)))
        for x, y in self.ends:
            if not (-beside <= x <= width - 1 + beside and -slack <= y <= height - 1 + slack):
                raise self.error(f"({x:g}, {y:g}) is outside its frame of {width} × {height} pixels")
        needle = Needle(*self.ends)
        if needle.length < 1.5:
            raise self.error("its tip and its tail are hardly a pixel apart; labels are in pixels")
        return needle if self.tip_first or self._points_onward(needle, frame) else Needle(needle.tail, needle.tip)

    def _points_onward(self, needle: Needle, frame: Frame) -> bool:
        """People draw a line from either end. A needle runs from its side, or else away from the probe."""
        for edge in (frame.side, frame.probe or "top"):
            if edge and abs(onward := float(np.dot(needle.direction, INWARD[edge]))) > _FLAT * (
                1 + (edge == frame.side)
            ):
                return onward > 0
        axis = int(abs(needle.direction[1]) > 0.5)
        extent = frame.pixels.shape[1 - axis]
        tip_at_edge, tail_at_edge = (abs(end[axis] / extent - 0.5) > 0.45 for end in (needle.tip, needle.tail))
        if tip_at_edge == tail_at_edge:
            raise self.error("the needle lies flat, so either end could be its tip; give --side")
        return tail_at_edge


def line_mark(frame: int | str, place: str, points: Iterable[tuple[str, Point]], size: Size | None = None) -> Mark:
    """From points along a needle, in order, each with its name or an empty one."""
    named = list(points)
    if len(named) < 2:
        raise InputError(f"{place}: a needle needs two points, its tip and one far back on its shaft")
    tips = [point for name, point in named if "tip" in name.casefold()]
    if len(tips) != 1:
        return Mark(frame, place, (named[0][1], named[-1][1]), size=size)
    tail = max((point for _, point in named), key=lambda point: math.dist(point, tips[0]))
    return Mark(frame, place, (tips[0], tail), True, size)


def outline_mark(frame: int | str, place: str, points: np.ndarray, size: Size | None) -> Mark:
    """From the (x, y) of a mask's pixels or a polygon's corners: the ends of their long axis."""
    middle = points.mean(0)
    spreads, axes = np.linalg.eigh((points - middle).T @ (points - middle))
    if spreads[0] >= 0.5 * spreads[1]:
        raise InputError(f"{place}: what is marked is not long and thin, as one needle is")
    along = (points - middle) @ axes[:, 1]
    first, last = ((middle + reach * axes[:, 1]).tolist() for reach in (along.min(), along.max()))
    return Mark(frame, place, (tuple(first), tuple(last)), size=size)


def needle_classes(names: Iterable[str], place: object) -> set[str]:
    """Of a file's classes, those that are about the needle, or else its only one."""
    present = set(names)
    chosen = {name for name in present if any(word in name.casefold() for word in ("needle", "tip", "tail", "shaft"))}
    if not chosen and len(present) > 1:
        raise InputError(f"{place} has the classes {', '.join(sorted(present))}; call the needle's class needle")
    return chosen or present
