"""The 2D pipeline, one frame at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import MIN_SIDE, Frame, grey
from needlesight.core.mapping import scale
from needlesight.core.needle import Edge, Point
from needlesight.core.result import Result
from needlesight.core.scanner import Scanner, SteerRange
from needlesight.planar.decoding import Candidates
from needlesight.planar.detector import Detector
from needlesight.planar.fusion import steered_band
from needlesight.planar.geometry import Geometry, Layout, Sight
from needlesight.planar.memory import Memory, Verdict
from needlesight.planar.region import Region
from needlesight.planar.steering import Steering
from needlesight.planar.view import INWARD, Upright

MAX_STEER_DEG = 60.0
_BEYOND_DOUBT = 0.85
_BAND = 0.016  # half the brightened band, as a share of the image: about 0.6 mm on a linear probe


class Locator:
    """Finds the needle in each frame of one stream, using that frame and those before it.

    Args:
        spacing_mm: millimetres per pixel, one number or (x, y). Without it, pixels count as square.
        probe: the edge of the frame that the probe is on.
        side: the edge of the frame that the needle comes from, if known.
        region: (x, y, width, height) of the ultrasound image. By default it is found.
        stills: treat the frames as unrelated.
        steered_layout: how steered frames are stored. By default `beams`, unless they are visibly parallelograms.
        steer_range: the steers that `next_steer_deg` may take.
        model: an ONNX file from `needlesight train`, in place of the shipped one.
        threads: for the network.
    """

    def __init__(
        self,
        spacing_mm: float | Point | None = None,
        *,
        probe: Edge = "top",
        side: Edge | None = None,
        region: Sequence[float] | None = None,
        stills: bool = False,
        steered_layout: Layout | None = None,
        steer_range: SteerRange | None = None,
        model: str | Path | None = None,
        threads: int | None = None,
    ) -> None:
        _check_choice("probe", probe, get_args(Edge))
        _check_choice("side", side, (*get_args(Edge), None))
        _check_choice("steered_layout", steered_layout, (*get_args(Layout), None))
        if region is not None and (
            len(region) != 4 or min(region[:2]) < 0 or min(region[2:]) < MIN_SIDE or not np.isfinite(region).all()
        ):
            raise InputError(f"a region is x, y, width, height, at least {MIN_SIDE} pixels each way, got {region}")
        self.spacing_mm = None if spacing_mm is None else _checked_spacing(spacing_mm)
        self.probe, self._side, self.stills, self._layout = probe, side, stills, steered_layout
        self._region = Region(*map(round, region)) if region is not None else None
        self._steer_range = steer_range or SteerRange()
        self._detector = Detector(model, threads)
        self.reset()

    @property
    def region(self) -> Region | None:
        """The part of the last frame that was searched."""
        return self._geometry.upright.region if self._geometry else None

    def reset(self) -> None:
        """Forget earlier frames."""
        self._geometry: Geometry | None = None
        self._memory = Memory()
        heading = Upright(Region(0, 0, 1, 1), self.probe).heading(self._side) if self._side else 0.0
        self._steering = Steering(self._steer_range, heading)

    def update(
        self,
        frame: np.ndarray,
        time_s: float | None = None,
        steered: np.ndarray | None = None,
        steer_deg: float | None = None,
    ) -> Result:
        """Locate the needle in a uint8 frame, grey or RGB, or in a pair of a normal and a steered frame."""
        frame = grey(frame)
        if (steered is None) != (steer_deg is None):
            raise InputError("a steered frame and its steer_deg must be given together")
        if steer_deg is not None and not abs(steer_deg) <= MAX_STEER_DEG:
            raise InputError(f"the steer must be within {MAX_STEER_DEG:g} degrees either way, got {steer_deg}")
        geometry = self._geometry_of(frame)
        heading = geometry.upright.heading(self._side) if self._side else 0.0
        # The network is only ever told of a needle from the left, and of a steer towards it.
        mirror = (steer_deg or heading) < 0
        if steered is None or steer_deg is None:
            sight, shown_steer = geometry.normal_sight(frame, mirror), None
        else:
            steered = grey(steered)
            sight, shown_steer = geometry.steered_sight(steered, steer_deg, mirror), abs(steer_deg)
            heading = heading if heading * steer_deg >= 0 else 0.0
        candidates = self._detector.look(
            sight.image, bool(heading), shown_steer, self._memory.known_line(sight.to_normal)
        )
        verdict = self._memory.judge(candidates, self._from_wrong_side(candidates, sight), sight.to_normal, time_s)
        result = self._result(verdict, geometry, sight, time_s)
        if steered is None or steer_deg is None or sight.normal_to_steered is None:
            seen = result.angle_deg is not None
            return replace(result, next_steer_deg=self._steering.next(0.0, result.angle_deg) if seen else None)
        band = None
        if result.needle and result.state == "seen":
            band = steered_band(steered, sight.normal_to_steered, result.needle, result.band_px, frame.shape)
        searching = result.angle_deg is None and self.stills
        next_deg = steer_deg if searching else self._steering.next(steer_deg, result.angle_deg)
        return replace(result, next_steer_deg=next_deg, steered_band=band)

    def follow(self, scanner: Scanner) -> Iterator[tuple[Frame, Result]]:
        """Close the loop: acquire, locate and steer, until the scanner has no more frames."""
        self._steer_range = scanner.steer_range
        self.reset()
        steer_deg: float | None = self._steering.next(0.0, None)
        while (frame := scanner.acquire(steer_deg or 0.0)) is not None:
            result = self.update(frame.pixels, frame.time_s, frame.steered, frame.steer_deg)
            steer_deg = result.next_steer_deg
            yield frame, result

    def _geometry_of(self, frame: np.ndarray) -> Geometry:
        if self.stills or (self._geometry and self._geometry.shape != frame.shape):
            self.reset()
        if self._geometry is None:
            self._geometry = Geometry(frame, self.probe, self.spacing_mm or (1, 1), self._region, self._layout)
        if self._geometry.follow(frame):
            self._memory = Memory()
        return self._geometry

    def _from_wrong_side(self, candidates: Candidates, sight: Sight) -> np.ndarray:
        if self._side is None:
            return np.zeros((len(candidates.lines), 1), bool)
        directions = candidates.lines[:, 2:] @ sight.to_normal.matrix[:, :2].T
        # A steep needle may lean a little either way.
        return (directions @ INWARD[self._side] < -0.25 * np.linalg.norm(directions, axis=1))[:, None]

    def _result(self, verdict: Verdict, geometry: Geometry, sight: Sight, time_s: float | None) -> Result:
        if verdict.needle is None:
            return Result("none", verdict.probability, time_s)
        needle, region = sight.to_normal.needle(verdict.needle), geometry.upright.region
        zoom = needle.length / verdict.needle.length
        # Tilted beams show shaft outside the normal frame.
        height, width = geometry.shape
        if 0 <= needle.tip[0] <= width - 1 and 0 <= needle.tip[1] <= height - 1:
            needle = min(needle, needle.entering(width, height), key=lambda option: option.length)
        spacing = self.spacing_mm or (1.0, 1.0)
        to_square = scale(*geometry.upright.spacing(spacing)) @ geometry.upright.from_stored
        return Result(
            verdict.state,
            verdict.probability,
            time_s,
            needle,
            tip_sd_px=verdict.tip_sd * zoom,
            tip_mm=scale(*spacing)(needle.tip) if self.spacing_mm else None,
            angle_deg=to_square.needle(needle).angle_deg,
            doubtful=verdict.confidence < _BEYOND_DOUBT,
            band_px=max(_BAND * max(region.width, region.height), 2.0),
        )


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(str(c) for c in choices if c)}, got {value!r}")


def _checked_spacing(spacing: float | Point) -> Point:
    values = np.atleast_1d(np.asarray(spacing, float))
    if values.shape not in ((1,), (2,)) or not (np.isfinite(values).all() and values.min() > 0):
        raise InputError(f"the spacing must be one or two positive numbers of millimetres, got {spacing}")
    return float(values[0]), float(values[-1])
