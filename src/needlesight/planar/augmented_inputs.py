"""Other ways to show the network one input, in which it makes other mistakes."""

from dataclasses import replace

import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, mirrored, scale, shift
from needlesight.core.needle import Needle
from needlesight.planar.preprocessing import SIZE, NetworkInput

# Where a close-up has the tip, as shares of its side. Most of it is left for the shaft.
_MOST_AHEAD_OF_MIDDLE = 0.25
_SHAFT_SHARE = 0.4  # of the way from the tip to the tail: the place that a close-up is centred on


def mirror_image(shown: NetworkInput) -> NetworkInput:
    """Left and right swapped. It must not be steered: the network knows only one way to steer."""
    return replace(_warped(shown, mirrored(model.SIZE)), from_left=False)


def close_up(shown: NetworkInput, needle: Needle, zoom: float) -> NetworkInput:
    """The front of a needle, magnified `zoom` times. The needle is in `shown`'s own pixels."""
    side_px = model.SIZE / zoom
    tip = np.array(needle.tip)
    reach_px = _MOST_AHEAD_OF_MIDDLE * side_px
    to_centre = _SHAFT_SHARE * (np.array(needle.tail) - tip)
    corner = tip + to_centre.clip(-reach_px, reach_px) - side_px / 2
    left, top = corner.clip(0, model.SIZE - side_px - 1).tolist()
    return _warped(shown, scale(zoom, zoom) @ shift(-left, -top))


def _warped(shown: NetworkInput, view: Mapping) -> NetworkInput:
    reference = None if shown.reference is None else view.warp(shown.reference, SIZE)
    image = view.warp(shown.image, SIZE)
    return replace(shown, image=image, reference=reference, to_view=shown.to_view @ view.inverse)
