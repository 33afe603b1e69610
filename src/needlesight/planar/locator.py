"""The 2D pipeline: view, detector, tracker, steering, fusion."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from needlesight.core.errors import InputError, naming
from needlesight.core.frame import MIN_SIDE, Frame, checked_spacing, grey
from needlesight.core.needle import INWARD, Edge, Needle, Point
from needlesight.core.result import Result
from needlesight.core.scanner import MAX_STEER_DEG, Scanner, SteerRange
from needlesight.planar.caching_detector import CachingDetector, Detections
from needlesight.planar.detector import Detector
from needlesight.planar.detectors import detector_for
from needlesight.planar.estimate import Estimate, still_estimate
from needlesight.planar.evidence import Evidence
from needlesight.planar.fusion import with_steered_band
from needlesight.planar.layout import Layout
from needlesight.planar.model_file import ModelFile
from needlesight.planar.observation import Observation, Thumbnail
from needlesight.planar.region import Region
from needlesight.planar.results import FrameMetadata, placement_at, result_of
from needlesight.planar.solving import causal_estimate, solve
from needlesight.planar.steering import Steering
from needlesight.planar.tracker import Tracker
from needlesight.planar.tracker_settings import TrackerSettings
from needlesight.planar.upright import Upright
from needlesight.planar.view_finder import FrameViews, ViewFinder, ViewOptions

# The cosine past which a needle comes from the wrong edge. A steep one may lean either way.
_AGAINST_SIDE = -0.25


class Locator:
    """Finds the needle in one stream: live with `update`, or in a whole recording with `locate`.

    Args:
        spacing_mm: millimetres per pixel, one number or (x, y). By default the frame's own.
        probe: the frame's edge that the probe is on. By default the frame's own, or worked out.
        side: the edge of the frame that the needle comes from, if known.
        region: (x, y, width, height) of the ultrasound image. By default it is found.
        stills: treat the frames as unrelated.
        steered_layout: how steered frames are stored. By default `beams`, unless they are visibly
            parallelograms.
        steer_range: the steers that `next_steer_deg` may take.
        model: an ONNX file from `needlesight train`, in place of the shipped one.
        threads: for the network.
        detector: your own, in place of any model.
        tracking: the tracker's parameters.

    Example:
        locator = ns.Locator(spacing_mm=0.1)
        result = locator.update(frame, time_s=0.033)
        if result.present and not result.doubtful:
            print(result.tip_mm)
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
        detector: Detector | None = None,
        tracking: TrackerSettings | None = None,
    ) -> None:
        self.options = ViewOptions(
            spacing_mm=None if spacing_mm is None else checked_spacing(spacing_mm),
            probe=_checked_choice("probe", probe, get_args(Edge)),
            side=_checked_choice("side", side, get_args(Edge)),
            region=None if region is None else _checked_region(region),
            stills=stills,
            layout=_checked_choice("steered_layout", steered_layout, get_args(Layout)),
        )
        self._given_range = steer_range
        self._steer_range = _checked_range(steer_range or SteerRange())
        self._settings = tracking or TrackerSettings()
        if detector is None:
            file = ModelFile(model, threads)
            self._detector = detector_for(file)
            self.model_name = file.name
        elif model is None:
            self._detector = detector
            self.model_name = type(detector).__name__
        else:
            raise InputError("give a model or a detector, not both")
        self.reset()

    def reset(self) -> None:
        """Forget earlier frames."""
        self._view_finder = ViewFinder(self.options)
        self._tracker = Tracker(self._settings)
        self._steering = self._new_steering(self.options.probe or "top", self.options.side)
        self._steered_for: tuple[Edge, Edge | None] | None = None

    def remember(self, cache: Detections) -> None:
        """Keep the detector's answers in `cache`, and reuse them for views that it holds."""
        self._detector = CachingDetector(self._detector, cache)

    def update(
        self,
        frame: np.ndarray | Frame,
        time_s: float | None = None,
        steered: np.ndarray | None = None,
        steer_deg: float | None = None,
    ) -> Result:
        """Locate the needle in a frame, from it and those before it.

        Args:
            frame: a uint8 array of (rows, columns), grey or RGB. A `Frame`, as `open` gives,
                brings its own time, scale and pose.
            time_s: the frame's time on any clock.
            steered: the steered frame of a pair.
            steer_deg: its steer, positive for beams that tilt to the left.
        """
        frame = checked_frame(frame, time_s, steered, steer_deg)
        observation, live = self._track(frame)
        return with_steered_band(result_of(live, observation.metadata, self._settings), frame)

    def locate(
        self,
        frames: Iterable[np.ndarray | Frame],
        anchors: Mapping[int, Needle | None] | None = None,
        causal: bool = False,
    ) -> Iterator[Result]:
        """A result for each frame of a recording, from the likeliest history of the needle.

        Results come up to twice `lookahead_s` behind the frames, and memory does not grow with
        the recording.

        Args:
            frames: in order, as `update` takes them.
            anchors: frames that you have fixed, by their index from 0: to a needle in pixels, or
                to None for no needle. A fixed needle is followed into the frames around it, even
                where the detector does not see it.
            causal: give what `update` would, and at once.
        """
        anchors = anchors or {}
        observations = self.observe(frames, thumbnails=any(anchors.values()))
        return solve(observations, anchors, self._settings, causal)

    def observe(
        self, frames: Iterable[np.ndarray | Frame], thumbnails: bool = True
    ) -> Iterator[Observation]:
        """The costly half of `locate`, which no anchor changes. `solving.solve` is the other.

        `thumbnails` are needed to follow a drawn needle.
        """
        self.reset()
        for index, given in enumerate(frames):
            with naming(f"frame {index}"):
                frame = checked_frame(given)
                observation, _ = self._track(frame)
            if thumbnails:
                thumbnail = Thumbnail.of(frame.pixels, observation.metadata.region)
                observation = replace(observation, thumbnail=thumbnail)
            yield observation

    def follow(self, scanner: Scanner) -> Iterator[tuple[Frame, Result]]:
        """Close the loop: acquire, locate and steer, until the scanner has no more frames."""
        self._steer_range = _checked_range(getattr(scanner, "steer_range", None))
        if self._given_range not in (None, self._steer_range):
            raise InputError(
                "the scanner's steer_range is not the locator's; "
                "in a loop, give it to the scanner alone"
            )
        self.reset()
        steer_deg = self._steering.sweep_deg
        while (frame := scanner.acquire(steer_deg)) is not None:
            result = self.update(frame)
            if result.next_steer_deg is not None:
                steer_deg = result.next_steer_deg
            yield frame, result

    def _track(self, frame: Frame) -> tuple[Observation, Estimate]:
        frame_views = self._view_finder(frame)
        if frame_views.afresh:
            self._detector.reset()
            self._tracker = Tracker(self._settings)
        if self.options.stills or self._steered_for != (frame_views.probe, frame_views.side):
            self._steered_for = frame_views.probe, frame_views.side
            self._steering = self._new_steering(frame_views.probe, frame_views.side)
        detected = self._detect(frame_views)
        evidence = self._tracker.update(detected)
        best = self._tracker.hypotheses[0]
        alone = frame_views.afresh or not frame.valid
        live = causal_estimate(best, evidence, alone, self._settings)
        metadata = FrameMetadata(
            time_s=frame.time_s,
            placements=frame_views.placements,
            probe=frame_views.probe,
            follows_on=not frame_views.afresh,
            to_reference=frame.to_reference,
            normal_to_steered=frame_views.normal_to_steered,
            next_steer_deg=self._next_steer_deg(frame, frame_views, evidence, live),
        )
        return Observation(metadata, detected, frame.valid), live

    def _detect(self, frame_views: FrameViews) -> Evidence:
        followed = self._tracker.followed
        followed_in = followed and placement_at(frame_views.placements, followed.tip)
        panes = []
        for view, placement in zip(frame_views.views, frame_views.placements, strict=False):
            to_view = placement.upright.from_stored
            expected = to_view.needle(followed) if followed and placement is followed_in else None
            to_stored = to_view.inverse
            panes.append([each.mapped(to_stored) for each in self._detector.detect(view, expected)])
        size_px = math.sqrt(
            max(placement.upright.region.area for placement in frame_views.placements)
        )
        evidence = Evidence.pooled(frame_views.time_s, size_px, panes)
        if frame_views.side is None:
            return evidence
        inward = INWARD[frame_views.side]
        kept = [
            each for each in evidence.detections if each.needle.cosine_to(inward) > _AGAINST_SIDE
        ]
        return replace(evidence, detections=tuple(kept))

    def _next_steer_deg(
        self, frame: Frame, frame_views: FrameViews, evidence: Evidence, estimate: Estimate
    ) -> float | None:
        is_pair = frame.steer_deg is not None
        if is_pair and estimate.state != "seen":
            # A likely shaft holds the steer before it is claimed, so that it can prove itself.
            as_still = still_estimate(evidence, self._settings)
            estimate = as_still if as_still.shaft else estimate
        if not frame.valid or not (estimate.shaft or is_pair):
            return None
        shaft_deg = None
        if estimate.shaft:
            needle = Needle(estimate.shaft[-1], estimate.shaft[0])
            shaft_deg = placement_at(frame_views.placements, needle.tip).angle_deg(needle)
        elif self.options.stills:
            return frame.steer_deg
        track = self._tracker.hypotheses[0].track
        moved = not is_pair or (track is not None and track.moved)
        sure = estimate.probability >= self._settings.sure_probability
        return self._steering.next(
            frame_views.time_s, frame.steer_deg or 0.0, shaft_deg, moved, sure
        )

    def _new_steering(self, probe: Edge, side: Edge | None) -> Steering:
        heading = Upright(Region(0, 0, 1, 1), probe).heading(side) if side else 0.0
        return Steering(self._steer_range, heading)


def checked_frame(
    frame: np.ndarray | Frame,
    time_s: float | None = None,
    steered: np.ndarray | None = None,
    steer_deg: float | None = None,
) -> Frame:
    """What `Locator.update` was given, as one grey frame."""
    if not isinstance(frame, Frame):
        frame = Frame(frame, time_s)
    if time_s is None:
        time_s = frame.time_s
    if steered is None and steer_deg is None:
        steered, steer_deg = frame.steered, frame.steer_deg
    if (steered is None) != (steer_deg is None):
        raise InputError("a steered frame and its steer_deg must be given together")
    if steer_deg is not None and not abs(steer_deg) <= MAX_STEER_DEG:
        raise InputError(
            f"the steer must be within {MAX_STEER_DEG:g} degrees either way, got {steer_deg}"
        )
    if frame.pixels.ndim == 2 and steered is None and time_s == frame.time_s:
        return frame
    return replace(
        frame,
        pixels=grey(frame.pixels),
        time_s=time_s,
        steered=None if steered is None else grey(steered),
        steer_deg=steer_deg,
    )


def _checked_choice[Choice: str](
    name: str, value: Choice | None, choices: tuple[Choice, ...]
) -> Choice | None:
    if value is not None and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    return value


def _checked_region(region: Sequence[float]) -> Region:
    is_box = len(region) == 4 and np.isfinite(region).all()
    if not is_box or min(region[:2]) < 0 or min(region[2:]) < MIN_SIDE:
        raise InputError(
            f"a region is x, y, width, height, at least {MIN_SIDE} pixels each way, got {region}"
        )
    return Region(*map(round, region))


def _checked_range(steer_range: object) -> SteerRange:
    if not isinstance(steer_range, SteerRange):
        raise InputError(
            "steer_range must be a SteerRange, such as ns.SteerRange(limit_deg=30), "
            f"got {steer_range!r}"
        )
    return steer_range
