"""What a model takes and gives: the contract between training and the detector.

Inputs:
    image: SIZE × SIZE uint8, with the probe on top.
    reference: the same place in the mean of earlier frames, or in a pair's normal frame.
    hints: as `hints` gives them.
    known: a line to look along whatever else is found, or zeros.

Outputs:
    lines: the candidates for the shaft. A line is (x, y, dx, dy) in pixels: its point nearest the
        image's centre, and its direction from tail to tip.
    strips: what was found along each line, at evenly spaced stations.
    context: what the first stage hands to the second.

The file also holds the second stage alone, as base64 under REFINER_KEY. That takes `image`,
`reference`, `hints`, `context` and one of `lines`, and gives its `strips`.

Other models:
    format 1: takes no `reference` and only the first three hints, and gives no OFF_PLANE.
    the paper's: takes only `image`. Gives `maps` of shaft and tip, and `presence` as log odds.
    probe edge: takes an `image` of EDGE_SIZE, turned any way. Gives `edges`, as log probabilities.
"""

import math

import numpy as np

from needlesight.core.mapping import Mapping, scale, shift
from needlesight.core.needle import Edge

# Keys of a model file's metadata, and their values.
FORMAT_KEY = "needlesight_format"
KIND_KEY = "needlesight_kind"
REFINER_KEY = "needlesight_refiner"
FORMAT = "2"
OURS = "ours"
PAPER = "paper"
PAPER_UNSTEERED = "paper, no steering"
PROBE_EDGE = "probe edge"

EDGES: tuple[Edge, ...] = ("top", "right", "bottom", "left")  # in quarter turns clockwise
EDGE_SIZE = 128  # pixels
SIZE = 256  # pixels
MIDDLE = (SIZE - 1) / 2
STEP = 4  # pixels between stations along a line
STATIONS = 80
ALONG = (np.arange(STATIONS, dtype=np.float32) - (STATIONS - 1) / 2) * STEP  # from the line's point
_EDGE_PX = 3.5  # a tip that is nearer the border than this may lie beyond it

# Channels of `strips`, which is (line, channel, station). "Aside" is along (-dy, dx).
TIP = 0  # log odds of "the tip is here" against "no needle is on these lines"
TIP_AHEAD = 1  # from the station to the tip
TIP_ERROR = 2  # log of that distance's expected error
SHAFT = 3  # log odds that the shaft passes this station
SHAFT_ASIDE = 4  # from the station to the needle's wall
OFF_PLANE = 5  # log odds that an end here is no tip: the shaft slides on, out of the plane
CHANNELS = 6

HINTS = 5
HAS_EARLIER, HAS_NORMAL = 3, 4  # the hints that say what `reference` is


def inset(point: tuple[float, float]) -> float:
    """How far inside the image's outermost pixels a point lies."""
    return min(*point, *(SIZE - 1 - at for at in point))


def in_view(tip: tuple[float, float]) -> bool:
    """A needle that leaves the image is labelled at the edge, so a tip there is no tip."""
    return inset(tip) >= _EDGE_PX


def magnified(corner: np.ndarray, zoom: float) -> Mapping:
    """Fills the image with the window whose top left is at (x, y), moved to lie inside it."""
    left, top = corner.clip(0, SIZE - SIZE / zoom - 1).tolist()
    return scale(zoom, zoom) @ shift(-left, -top)


def hints(from_left: bool, steer_deg: float | None, has_reference: bool) -> np.ndarray:
    """What is known beside the pixels. Mirror a frame whose needle comes from the right."""
    steered = steer_deg is not None
    tilt = 2 * math.sin(math.radians(steer_deg or 0))
    has_earlier = has_reference and not steered
    has_normal = has_reference and steered
    return np.array([from_left, steered, tilt, has_earlier, has_normal], np.float32)
