"""Other ways to show the network one input, in which it makes other mistakes."""

from dataclasses import replace

import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping, mirrored
from needlesight.core.needle import Needle
from needlesight.planar.preprocessing import SIZE, NetworkInput

_MOST_AHEAD_OF_MIDDLE = 0.25  # of a close-up's side, so that what lies past the tip shows too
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
    return _warped(shown, model.magnified(corner, zoom))


def _warped(shown: NetworkInput, view: Mapping) -> NetworkInput:
    reference = None if shown.reference is None else view.warp(shown.reference, SIZE)
    image = view.warp(shown.image, SIZE)
    return replace(shown, image=image, reference=reference, to_view=shown.to_view @ view.inverse)
