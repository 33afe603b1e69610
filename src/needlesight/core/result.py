"""What is known of the needle in one 2D frame."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from needlesight.core.needle import Needle, Point

RADIUS_95 = math.sqrt(-2 * math.log(0.05))  # of a round 2D Gaussian, in deviations
State = Literal["seen", "predicted", "none"]


@dataclass(frozen=True)
class Result:
    """Positions are (x, y) in pixels of the frame as given, from the centre of its top left pixel."""

    state: State
    probability: float
    time_s: float | None = None
    needle: Needle | None = None
    tip_sd_px: float | None = None
    tip_mm: Point | None = None
    angle_deg: float | None = None
    next_steer_deg: float | None = None
    doubtful: bool = False
    band_px: float = field(default=0.0, repr=False)  # half the width of the band that `enhance` brightens
    # The steered frame's own pixels in that band, for pairs.
    steered_band: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def present(self) -> bool:
        return self.needle is not None

    @property
    def tip(self) -> Point | None:
        return self.needle.tip if self.needle else None

    @property
    def tail(self) -> Point | None:
        return self.needle.tail if self.needle else None
