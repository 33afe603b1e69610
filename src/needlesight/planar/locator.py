"""The 2D pipeline, one frame at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import MIN_SIDE, Frame, grey
from needlesight.core.mapping import Mapping
from needlesight.core.model import OURS, PAPER_UNSTEERED
from needlesight.core.needle import INWARD, Edge, Point
from needlesight.core.result import Result
from needlesight.core.scanner import MAX_STEER_DEG, Scanner, SteerRange
from needlesight.planar.decoding import Candidates
from needlesight.planar.detector import Detector
from needlesight.planar.fusion import steered_band
from needlesight.planar.geometry import Framing, Geometry, Layout, Sight
from needlesight.planar.memory import Memory, Verdict, tip_along
from needlesight.planar.region import Region
from needlesight.planar.steering import Steering
from needlesight.planar.view import Upright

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
        self._given_range, self._steer_range = steer_range, _checked_range(steer_range or SteerRange())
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
        frame = _checked_frame(frame, time_s, steered, steer_deg)
        geometry = self._geometry_of(frame)
        if not frame.valid:
            return _result(Verdict("none", 0.0), frame, geometry)
        sight = self._sight(frame, geometry)
        candidates = self._look(sight)
        barred = _from_wrong_side(candidates, sight, geometry.framing.side)
        verdict = self._memory.judge(candidates, barred, sight.to_normal, frame.time_s)
        if verdict.runs_out and sight.steer_deg is not None and self._detector.kind == OURS:
            verdict, sight = self._beyond_the_beams(verdict, sight, geometry.upright.for_network(frame.pixels, False))
        angle_deg = next_deg = None
        if shaft := verdict.needle or verdict.shaft:
            angle_deg = geometry.square(sight.to_normal.needle(shaft)).angle_deg
        if frame.steer_deg is not None and self._stills and not verdict.needle:
            next_deg = frame.steer_deg
        elif frame.steer_deg is not None or verdict.needle:
            next_deg = self._steering.next(frame.steer_deg or 0.0, angle_deg)
        return _result(verdict, frame, geometry, sight, angle_deg, next_deg)

    def sight(self, frame: Frame) -> Sight:
        """What the network would be shown of the stream's next frame. Training on recordings starts from this."""
        return self._sight(frame, self._geometry_of(frame))

    def follow(self, scanner: Scanner) -> Iterator[tuple[Frame, Result]]:
        """Close the loop: acquire, locate and steer, until the scanner has no more frames."""
        self._steer_range = _checked_range(getattr(scanner, "steer_range", None))
        if self._given_range not in (None, self._steer_range):
            raise InputError("the scanner's steer_range is not the locator's; in a loop, give it to the scanner alone")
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

    def _geometry_of(self, frame: Frame) -> Geometry:
        framing = Framing(
            frame.pixels.shape,
            self._probe or frame.probe or "top",
            self._side or frame.side,
            self._spacing or frame.spacing_mm,
            frame.bounds,
        )
        if self._stills or frame.starts_clip or self._geometry is None or not self._geometry.framing.matches(framing):
            self._geometry = Geometry(framing, self._region, self._layout)
            self._start_afresh(framing.probe, framing.side)
        moved = frame.valid and self._geometry.follow(frame.pixels)
        if moved or self._detector.kind != OURS:  # the paper's method has no memory
            self._memory = Memory()
        return self._geometry

    def _look(self, sight: Sight) -> Candidates:
        image = self._memory.novelty.heightened(sight.image, sight.to_normal)
        if self._memory.blank and sight.steer_deg is None:
            return self._detector.look_twice(image, sight.from_left)
        return self._detector.look(image, sight.from_left, sight.steer_deg, self._memory.known_line(sight.to_normal))

    def _beyond_the_beams(
        self, verdict: Verdict, steered: Sight, normal_view: tuple[np.ndarray, Mapping]
    ) -> tuple[Verdict, Sight]:
        """Tilted beams miss one side of the normal frame, where the tip of their shaft may still show."""
        assert verdict.shaft is not None
        normal = Sight(*normal_view, steered.normal_to_steered)
        shaft = (normal.to_normal.inverse @ steered.to_normal).needle(verdict.shaft)
        tip = tip_along(shaft, self._detector.look(normal.image, known=shaft), verdict.probability)
        return (tip, normal) if tip else (verdict, steered)

    def _sight(self, frame: Frame, geometry: Geometry) -> Sight:
        steer_deg, heading = frame.steer_deg or 0.0, self._heading
        mirror, from_left = (steer_deg or heading) < 0, heading != 0 and heading * steer_deg >= 0
        if frame.steered is None or self._detector.kind == PAPER_UNSTEERED:
            return Sight(*geometry.upright.for_network(frame.pixels, mirror), from_left=from_left)
        return Sight(*geometry.steered_view(frame.steered, steer_deg, mirror), from_left, abs(steer_deg))


def _checked_frame(
    frame: np.ndarray | Frame, time_s: float | None, steered: np.ndarray | None, steer_deg: float | None
) -> Frame:
    frame = frame if isinstance(frame, Frame) else Frame(frame)
    if steered is None and steer_deg is None:
        steered, steer_deg = frame.steered, frame.steer_deg
    if (steered is None) != (steer_deg is None):
        raise InputError("a steered frame and its steer_deg must be given together")
    if steer_deg is not None and not abs(steer_deg) <= MAX_STEER_DEG:
        raise InputError(f"the steer must be within {MAX_STEER_DEG:g} degrees either way, got {steer_deg}")
    return replace(
        frame,
        pixels=grey(frame.pixels),
        time_s=frame.time_s if time_s is None else time_s,
        steered=None if steered is None else grey(steered),
        steer_deg=steer_deg,
    )


def _result(
    verdict: Verdict,
    frame: Frame,
    geometry: Geometry,
    sight: Sight | None = None,
    angle_deg: float | None = None,
    next_steer_deg: float | None = None,
) -> Result:
    """The verdict in the stored frame's pixels."""
    framing = geometry.framing
    result = partial(
        Result,
        verdict.state,
        verdict.probability,
        frame.time_s,
        next_steer_deg=next_steer_deg,
        spacing_mm=framing.spacing_mm,
        region=geometry.upright.region,
        probe=framing.probe,
    )
    if not (verdict.needle and sight):
        return result()
    needle = sight.to_normal.needle(verdict.needle)
    zoom = needle.length / verdict.needle.length
    # Tilted beams show shaft outside the normal frame.
    height, width = framing.shape
    if 0 <= needle.tip[0] <= width - 1 and 0 <= needle.tip[1] <= height - 1:
        needle = min(needle, needle.entering(width, height), key=lambda option: option.length)
    band_px, band, pose = max(_BAND * max(geometry.upright.size), 2.0), None, frame.to_reference
    if verdict.state == "seen" and frame.steered is not None and sight.normal_to_steered:
        band = steered_band(frame.steered, sight.normal_to_steered, needle, band_px, framing.shape)
    return result(
        needle=needle,
        tip_sd_px=verdict.tip_sd * zoom,
        tip_reference_mm=None if pose is None else tuple((pose @ (*needle.tip, 0, 1))[:3].tolist()),
        angle_deg=angle_deg,
        doubtful=verdict.confidence < _BEYOND_DOUBT,
        band_px=band_px,
        steered_band=band,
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


def _checked_range(steer_range: object) -> SteerRange:
    if not isinstance(steer_range, SteerRange):
        raise InputError(f"steer_range must be a SteerRange, such as ns.SteerRange(limit_deg=30), got {steer_range!r}")
    return steer_range


def _checked_spacing(spacing: float | Point) -> Point:
    values = np.atleast_1d(np.asarray(spacing, float))
    if values.shape not in ((1,), (2,)) or not (np.isfinite(values).all() and values.min() > 0):
        raise InputError(f"the spacing must be one or two positive numbers of millimetres, got {spacing}")
    return float(values[0]), float(values[-1])
