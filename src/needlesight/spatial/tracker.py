"""The 3D loop: the observer says where to look, and what is found there corrects the observer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from needlesight.core.defaults import DEFAULT_TIP_SD_MM
from needlesight.core.errors import InputError
from needlesight.core.insertion import Estimate, RobotSample, Setup, covariance_matrix, vector
from needlesight.core.volume import Slice, Volume
from needlesight.spatial.alignment import Alignment, LogAligner
from needlesight.spatial.in_plane import FrameLocator
from needlesight.spatial.measurement import VolumeMeasurer
from needlesight.spatial.observer import Observer, TipMeasurement, with_offset
from needlesight.spatial.repeats import RepeatedTips, RepeatedVolumes
from needlesight.spatial.robot_log import RobotSamples
from needlesight.spatial.segmentation import Segmentation, Settings
from needlesight.spatial.slices import SliceMeasurer
from needlesight.spatial.timeline import FilterUpdate, Timeline

# Deviations of a set-up and a log that no image has borne out, once one has failed to.
_UNCHECKED_ENTRY_SD_MM = 1.5
_UNCHECKED_DEPTH_SD_MM = 5.0
_UNMEASURED_MOTION_SD_MM = 3.0  # of tissue that is known only to move, as in quiet breathing


class Tracker:
    """Follows one insertion in 3D. Feed it robot samples and images as they come.

    Positions are in the images' physical frame, in LPS millimetres. Every `update_` method returns
    the estimate at the latest time given so far.

    Args:
        setup: how the needle and the probe stand at the start.
        robot: False for a needle pushed by hand, which is followed from the images alone.
        settings: the method and its sizes.
        locator: a `Locator(probe="top")`, for 2D frames that lie along the needle. Without one,
            only frames across the needle are used.

    Example:
        >>> tracker = Tracker(Setup(entry_mm=(0, 0, 0), direction=(0, 0, 1)))
        >>> tracker.update_robot(time_s=1.0, insertion_mm=2.0, rotation_deg=0.0).state
        'predicted'
        >>> tracker.update_tip((0.1, 0.0, 1.9), time_s=1.0).state
        'seen'
    """

    def __init__(
        self,
        setup: Setup,
        *,
        robot: bool = True,
        settings: Settings | None = None,
        locator: FrameLocator | None = None,
    ) -> None:
        self.settings = settings or Settings()
        if setup.entry_mm is None and self.settings.method == "paper":
            raise InputError("the paper's method needs entry_mm and direction in the set-up")
        self._setup = setup
        self._has_robot = robot
        self._volumes = VolumeMeasurer(self.settings)
        self._slices = SliceMeasurer(locator)
        self._repeated_volumes = RepeatedVolumes()
        self._repeated_tips = RepeatedTips()
        self._log = RobotSamples()
        self._aligner = LogAligner(self._log, setup.robot_clock_offset_s)
        self._timeline = Timeline(Observer.at_entry(setup, by_hand=not robot))
        self._clock_changed_s = -math.inf

    @property
    def estimate(self) -> Estimate:
        """At the latest time given so far."""
        return self._estimate_of(self._timeline.last.after, self._timeline.last.seen_tip)

    @property
    def path_mm(self) -> np.ndarray:
        """The shaft from entry to tip, with a point about every millimetre; empty until found."""
        observer = self._timeline.last.after
        if not observer.placed:
            return np.empty((0, 3))
        length_mm = max(observer.shaft.length, 0)
        behind_tip_mm = np.linspace(length_mm, 0, math.ceil(length_mm) + 1)
        displacement_mm = self.estimate.tip_mm - observer.tip
        return observer.path(observer.shaft.length - behind_tip_mm) + displacement_mm

    @property
    def tip_in_tissue_mm(self) -> np.ndarray | None:
        """The tip as just measured, less the tissue's displacement; None unless it is `seen`."""
        measured = self._timeline.last.seen_tip
        return measured.tip_mm if measured else None

    @property
    def segmentation(self) -> Segmentation | None:
        """The classified tube of the last volume."""
        return self._volumes.segmentation

    @property
    def alignment(self) -> Alignment:
        """The robot's clock offset and starting depth: the set-up's, unless images show others."""
        return self._aligner.alignment

    @property
    def conflict(self) -> str | None:
        """Why the robot's log cannot be made to fit the images, while that is so."""
        return self._aligner.conflict

    def update_robot(
        self,
        time_s: float,
        insertion_mm: float | None,
        rotation_deg: float | None,
        commanded_insertion_mm: float | None = None,
        commanded_rotation_deg: float | None = None,
    ) -> Estimate:
        """Take one sample. Both axes are cumulative, and rotation is right-handed about the needle.

        `time_s` is on the robot's clock: `alignment.clock_offset_s` is added to it.
        """
        sample = RobotSample(
            time_s, insertion_mm, rotation_deg, commanded_insertion_mm, commanded_rotation_deg
        )
        self.load_robot([sample])
        self._catch_up(time_s + self.alignment.clock_offset_s)
        return self.estimate

    def load_robot(self, samples: Iterable[RobotSample]) -> None:
        """Take a recorded log. Each sample waits for its time, so the clock can still be fitted."""
        if not self._has_robot:
            raise InputError("this tracker was made with robot=False and takes no robot samples")
        for sample in samples:
            self._log.add(sample)

    def play_robot(self, until_s: float) -> Iterator[Estimate]:
        """The estimate after each loaded sample that is due by this time on the images' clock."""
        for sample in self._log.due(until_s, self.alignment.clock_offset_s):
            self._apply(sample)
            yield self.estimate

    def update_volume(self, volume: Volume, time_s: float) -> Estimate:
        """Take a volume, at the time when it was scanned. Later samples are replayed after it.

        A volume that repeats the last is no measurement: the state is `predicted`, and `lost` once
        a new one is overdue.
        """
        observer = self._observer_at(time_s)
        if self.is_repeat(volume):
            self._volumes.segmentation = None
            if self._repeated_volumes.is_overdue(time_s):
                return self._add_measurement(None, time_s, observer)
            return self._add_image(FilterUpdate(time_s, observer, skipped=True))
        after, measured = self._volumes.measure(volume, time_s, observer)
        tip_mm = after.tip + self._volumes.motion.at(time_s).mean_mm
        self._repeated_volumes.remember(volume, time_s, tip_mm)
        if after.restarts and not observer.restarts and not observer.ever_confirmed:
            self._aligner.forget()
        update = FilterUpdate(time_s, after, measured=measured)
        return self._add_image(update, checks_log=self.settings.method != "paper")

    def update_slice(self, frame: Slice | None, time_s: float) -> Estimate:
        """Take a frame of a tracked 2D probe, or None for one with no valid pose.

        The state is `seen` as a probe across the needle rocks past the tip, or as the `locator`
        finds the tip in a frame along the needle. It is `lost` once neither has happened for a few
        seconds, or while frames across the needle show the tissue to move.
        """
        observer = self._placed_observer_at(time_s, "2D frames")
        measured = self._slices.measure(frame, time_s, observer)
        if self._slices.is_lost(time_s) and not observer.misses:
            return self._add_measurement(None, time_s, observer)
        if measured is None:
            return self._add_image(FilterUpdate(time_s, observer, skipped=True))
        return self._add_measurement(measured, time_s, observer)

    def is_repeat(self, volume: Volume) -> bool:
        """Whether this is the last new volume over again, as a frozen scanner sends it."""
        return self._repeated_volumes.is_repeat(volume)

    def update_tip(
        self,
        tip_mm: ArrayLike | None,
        time_s: float,
        sd_mm: float = DEFAULT_TIP_SD_MM,
        covariance: ArrayLike | None = None,
    ) -> Estimate:
        """Take a tip that was found elsewhere, or None for a volume that showed none.

        It is good to `sd_mm` on each axis, unless it has a 3 × 3 `covariance` in mm².
        """
        if not 0 < sd_mm < math.inf:
            raise InputError(f"a tip's deviation must be above 0 mm, got {sd_mm}")
        if covariance is None:
            noise = sd_mm**2 * np.eye(3)
        else:
            noise = covariance_matrix("a tip's covariance", covariance)
        observer = self._placed_observer_at(time_s, "given tips")
        tip = None if tip_mm is None else vector("a tip", tip_mm)
        if tip is None or self._repeated_tips.is_stuck(tip, observer.insertion_mm):
            return self._add_measurement(None, time_s, observer)
        displacement = self._volumes.motion.at(time_s)
        measured = TipMeasurement(tip - displacement.mean_mm, noise + displacement.covariance)
        return self._add_measurement(measured, time_s, observer)

    def predict(
        self, moves: Iterable[tuple[float, float]], speed_mm_s: float = 1.5
    ) -> list[Estimate]:
        """The estimate after each of a list of planned moves. The tracker stays as it is.

        A move is (push in mm, spin in degrees), made together and counted from the move before.
        `speed_mm_s` sets the estimates' times, which matter where the tissue moves.
        """
        if not self._has_robot:
            raise InputError(
                "this tracker was made with robot=False and cannot predict a robot's moves"
            )
        if not 0 < speed_mm_s < math.inf:
            raise InputError(f"speed_mm_s must be above 0, got {speed_mm_s}")
        observer = self._timeline.last.after
        estimates = []
        for push_mm, spin_deg in moves:
            if not math.isfinite(push_mm + spin_deg):
                raise InputError(f"a move must be two finite numbers, got {(push_mm, spin_deg)}")
            observer = observer.after_move(push_mm, spin_deg, abs(push_mm) / speed_mm_s)
            estimates.append(self._estimate_of(observer, seen_tip=None))
        return estimates

    def _apply(self, sample: RobotSample) -> None:
        if sample.time_s > self._clock_changed_s:
            self._timeline.add_sample(sample)

    def _catch_up(self, time_s: float) -> None:
        for sample in self._log.due(time_s, self.alignment.clock_offset_s):
            self._apply(sample)

    def _observer_at(self, time_s: float) -> Observer:
        if math.isfinite(time_s):  # the timeline refuses any other
            self._catch_up(time_s)
        return self._timeline.observer_at(time_s)

    def _placed_observer_at(self, time_s: float, source: str) -> Observer:
        observer = self._observer_at(time_s)
        if not observer.placed:
            raise InputError(f"tracking from {source} needs entry_mm and direction in the set-up")
        return observer

    def _add_measurement(
        self, measured: TipMeasurement | None, time_s: float, observer: Observer
    ) -> Estimate:
        after = observer.after_measurement(measured)
        return self._add_image(FilterUpdate(time_s, after, measured=measured))

    def _add_image(self, update: FilterUpdate, checks_log: bool = True) -> Estimate:
        self._timeline.add(update)
        # A log that is far off gets its tips rejected, so a run of those counts against it too.
        if self._has_robot and checks_log and (update.seen_tip or update.rejects_again):
            self._check_log(update)
        return self.estimate

    def _check_log(self, update: FilterUpdate) -> None:
        """Start the timeline afresh if this tip's depth shows the log's clock to be off."""
        observer = update.after
        depth_mm = observer.shaft.length
        if not update.seen_tip:
            depth_mm += float(observer.rejected[-1] @ observer.heading)
        old_offset_s = self.alignment.clock_offset_s
        self._aligner.add_depth(update.time_s, depth_mm, self._entry_sd_mm(), observer.is_doubtful)
        offset_s = self.alignment.clock_offset_s
        if offset_s == old_offset_s:
            return
        latest_s = self._timeline.last.time_s
        insertion_mm, rotation_deg = self._log.seek(update.time_s - offset_s)
        observer = observer.on_new_clock(insertion_mm, rotation_deg, self.alignment.synchronised)
        self._clock_changed_s = update.time_s
        self._timeline = Timeline(observer)
        self._timeline.add(replace(update, after=observer))
        self._catch_up(latest_s + min(offset_s - old_offset_s, 0))

    def _entry_sd_mm(self) -> float | None:
        if self._setup.direction is None:
            return None
        # Tissue that moves has carried the entry along before the first volume.
        swing_mm = self._volumes.motion.range_along(self._setup.direction)
        return math.hypot(self._setup.entry_sd_mm, swing_mm / 2)

    def _estimate_of(self, observer: Observer, seen_tip: TipMeasurement | None) -> Estimate:
        estimate = observer.estimate(seen_tip)
        if self._volumes.motion.moves:
            estimate = self._displaced(estimate, seen_tip)
        unmodelled = self._unmodelled_covariance(observer, estimate)
        if unmodelled is None:
            return estimate
        return replace(estimate, covariance=estimate.covariance + unmodelled)

    def _displaced(self, estimate: Estimate, seen_tip: TipMeasurement | None) -> Estimate:
        """From the tissue's frame to the volumes'."""
        displacement_mm, motion_covariance = self._volumes.motion.at(estimate.time_s)
        tip_mm, covariance = with_offset(
            estimate.tip_mm, estimate.covariance, motion_covariance, seen_tip
        )
        return replace(estimate, tip_mm=tip_mm + displacement_mm, covariance=covariance)

    def _unmodelled_covariance(self, observer: Observer, estimate: Estimate) -> np.ndarray | None:
        """In mm², for what the images say against the set-up, the log or still tissue, if any."""
        variance = 0.0
        depth_sd_mm = 0.0 if estimate.state == "seen" else self._aligner.misfit_mm
        if self._has_robot and observer.misses and not observer.ever_confirmed:
            variance += _UNCHECKED_ENTRY_SD_MM**2
            depth_sd_mm = max(depth_sd_mm, _UNCHECKED_DEPTH_SD_MM)
        if self._slices.tissue_moves(estimate.time_s):
            variance += _UNMEASURED_MOTION_SD_MM**2
        if not (variance or depth_sd_mm):
            return None
        along = np.outer(estimate.direction, estimate.direction)
        return variance * np.eye(3) + depth_sd_mm**2 * along
