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
from needlesight.core.scanner import MAX_STEER_DEG, Scanner, SteerRange
from needlesight.planar.decoding import Candidates
from needlesight.planar.detector import Detector
from needlesight.planar.fusion import steered_band
from needlesight.planar.geometry import Framing, Geometry, Layout, Sight
from needlesight.planar.memory import Memory
from needlesight.planar.region import Region
from needlesight.planar.steering import Steering
from needlesight.planar.view import INWARD, Upright

_BEYOND_DOUBT = 0.85
_BAND = 0.016  # half the brightened band, as a share of the image: about 0.6 mm on a linear probe


class Locator:
    """Finds the needle in each frame of one stream, using that frame and those before it.

    Args:
        spacing_mm: millimetres per pixel, one number or (x, y). By default the frame's own, if it has one.
        probe: the edge of the frame that the probe is on. By default the frame's own, or the top.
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
        probe: Edge | None = None,
        side: Edge | None = None,
        region: Sequence[float] | None = None,
        stills: bool = False,
        steered_layout: Layout | None = None,
        steer_range: SteerRange | None = None,
        model: str | Path | None = None,
        threads: int | None = None,
    ) -> None:
        _check_choice("probe", probe, (*get_args(Edge), None))
        _check_choice("side", side, (*get_args(Edge), None))
        _check_choice("steered_layout", steered_layout, (*get_args(Layout), None))
        if region is not None and (
            len(region) != 4 or min(region[:2]) < 0 or min(region[2:]) < MIN_SIDE or not np.isfinite(region).all()
        ):
            raise InputError(f"a region is x, y, width, height, at least {MIN_SIDE} pixels each way, got {region}")
        self._spacing = None if spacing_mm is None else _checked_spacing(spacing_mm)
        self._probe, self._side, self._stills, self._layout = probe, side, stills, steered_layout
        self._region = Region(*map(round, region)) if region is not None else None
        self._steer_range = steer_range or SteerRange()
        self._detector = Detector(model, threads)
        self.model_name = self._detector.name
        self.reset()

    def reset(self) -> None:
        """Forget earlier frames."""
        self._geometry: Geometry | None = None
        self._start_afresh(self._probe or "top", self._side)

    def update(
        self,
        frame: np.ndarray | Frame,
        time_s: float | None = None,
        steered: np.ndarray | None = None,
        steer_deg: float | None = None,
    ) -> Result:
        """Locate the needle in a uint8 array, grey or RGB, or in a pair of a normal and a steered one.

        A `Frame`, as `open` gives, brings its own time, scale and pose.
        """
        if not isinstance(frame, Frame):
            frame = Frame(frame)
        time_s = frame.time_s if time_s is None else time_s
        if steered is None and steer_deg is None:
            steered, steer_deg = frame.steered, frame.steer_deg
        if (steered is None) != (steer_deg is None):
            raise InputError("a steered frame and its steer_deg must be given together")
        if steer_deg is not None and not abs(steer_deg) <= MAX_STEER_DEG:
            raise InputError(f"the steer must be within {MAX_STEER_DEG:g} degrees either way, got {steer_deg}")
        pixels = grey(frame.pixels)
        geometry = self._geometry_of(pixels, frame)
        framing = geometry.framing
        nothing = Result(
            "none", 0.0, time_s, spacing_mm=framing.spacing_mm, region=geometry.upright.region, probe=framing.probe
        )
        if not frame.valid:
            return nothing
        if steered is None or steer_deg is None:
            sight = geometry.normal_sight(pixels, mirror=self._heading < 0)
            result = self._find(sight, geometry, frame, nothing, from_left=self._heading != 0)
            return (
                replace(result, next_steer_deg=self._steering.next(0.0, result.angle_deg)) if result.present else result
            )
        steered = grey(steered)
        # The network is only ever told of a needle from the left, and of a steer towards it.
        sight = geometry.steered_sight(steered, steer_deg, mirror=(steer_deg or self._heading) < 0)
        from_left = self._heading != 0 and self._heading * steer_deg >= 0
        result = self._find(sight, geometry, frame, nothing, from_left, abs(steer_deg))
        band = None
        if result.needle and result.state == "seen" and sight.normal_to_steered:
            band = steered_band(steered, sight.normal_to_steered, result.needle, result.band_px, pixels.shape)
        next_deg = (
            steer_deg if self._stills and not result.present else self._steering.next(steer_deg, result.shaft_deg)
        )
        return replace(result, next_steer_deg=next_deg, steered_band=band)

    def follow(self, scanner: Scanner) -> Iterator[tuple[Frame, Result]]:
        """Close the loop: acquire, locate and steer, until the scanner has no more frames."""
        self._steer_range = scanner.steer_range
        self.reset()
        steer_deg = self._steering.next(0.0, None)
        while (frame := scanner.acquire(steer_deg)) is not None:
            result = self.update(frame)
            steer_deg = steer_deg if result.next_steer_deg is None else result.next_steer_deg
            yield frame, result

    def _start_afresh(self, probe: Edge, side: Edge | None) -> None:
        self._memory = Memory()
        self._heading = Upright(Region(0, 0, 1, 1), probe).heading(side) if side else 0.0
        self._steering = Steering(self._steer_range, self._heading)

    def _geometry_of(self, pixels: np.ndarray, frame: Frame) -> Geometry:
        framing = Framing(
            pixels.shape,
            self._probe or frame.probe or "top",
            self._side or frame.side,
            self._spacing or frame.spacing_mm,
            frame.bounds,
        )
        if self._stills or frame.starts_clip or self._geometry is None or not self._geometry.framing.matches(framing):
            self._geometry = Geometry(framing, self._region, self._layout)
            self._start_afresh(framing.probe, framing.side)
        if frame.valid and self._geometry.follow(pixels):
            self._memory = Memory()
        return self._geometry

    def _find(
        self,
        sight: Sight,
        geometry: Geometry,
        frame: Frame,
        nothing: Result,
        from_left: bool,
        steer_deg: float | None = None,
    ) -> Result:
        image = self._memory.novelty.heightened(sight.image, sight.to_normal)
        candidates = self._detector.look(image, from_left, steer_deg, self._memory.known_line(sight.to_normal))
        verdict = self._memory.judge(
            candidates, _from_wrong_side(candidates, sight, geometry.framing.side), sight.to_normal, nothing.time_s
        )
        upright, shaft = geometry.upright, verdict.needle or verdict.shaft
        to_square = scale(*upright.spacing(geometry.spacing)) @ upright.from_stored @ sight.to_normal
        angle_deg = to_square.needle(shaft).angle_deg if shaft else None
        if verdict.needle is None:
            return replace(nothing, probability=verdict.probability, shaft_deg=angle_deg)
        needle = sight.to_normal.needle(verdict.needle)
        zoom = needle.length / verdict.needle.length
        # Tilted beams show shaft outside the normal frame.
        height, width = geometry.framing.shape
        if 0 <= needle.tip[0] <= width - 1 and 0 <= needle.tip[1] <= height - 1:
            needle = min(needle, needle.entering(width, height), key=lambda option: option.length)
        pose = frame.to_reference
        return replace(
            nothing,
            state=verdict.state,
            probability=verdict.probability,
            needle=needle,
            tip_sd_px=verdict.tip_sd * zoom,
            tip_reference_mm=None if pose is None else tuple((pose @ (*needle.tip, 0, 1))[:3].tolist()),
            angle_deg=angle_deg,
            shaft_deg=angle_deg,
            doubtful=verdict.confidence < _BEYOND_DOUBT,
            band_px=max(_BAND * max(upright.size), 2.0),
        )


def _from_wrong_side(candidates: Candidates, sight: Sight, side: Edge | None) -> np.ndarray:
    if side is None:
        return np.zeros((len(candidates.lines), 1), bool)
    directions = candidates.lines[:, 2:] @ sight.to_normal.matrix[:, :2].T
    # A steep needle may lean a little either way.
    return (directions @ INWARD[side] < -0.25 * np.linalg.norm(directions, axis=1))[:, None]


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(str(c) for c in choices if c)}, got {value!r}")


def _checked_spacing(spacing: float | Point) -> Point:
    values = np.atleast_1d(np.asarray(spacing, float))
    if values.shape not in ((1,), (2,)) or not (np.isfinite(values).all() and values.min() > 0):
        raise InputError(f"the spacing must be one or two positive numbers of millimetres, got {spacing}")
    return float(values[0]), float(values[-1])
