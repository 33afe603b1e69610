"""The multi-rate observer: robot samples move the belief on, and measured tips correct it.

Every step gives a new `Observer` and leaves the old one whole, so a late volume can be replayed.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numba
import numpy as np

from needlesight.core.insertion import Estimate, RobotSample, Setup, frame_along
from needlesight.spatial import kinematics as k
from needlesight.spatial import state_noise
from needlesight.spatial.axis_filter import AxisFilter
from needlesight.spatial.linear_algebra import solve
from needlesight.spatial.rotations import turned
from needlesight.spatial.shaft import Shaft
from needlesight.spatial.unscented import Belief, correct, predict

GATE = 21.1  # χ² with 3 degrees of freedom: one true tip in 10,000 is further out

_PUSH_SENSOR = AxisFilter(sensor_sd=0.03)  # mm
_SPIN_SENSOR = AxisFilter(sensor_sd=0.3)  # degrees
_LONGEST_STEP_MM = 1.0  # with the next, short enough for one arc to stand for a helix
_LONGEST_STEP_RAD = 0.5
_MOST_STEPS = 2000  # for one sample, however wild
_EXTRAPOLATED_GAPS = 2  # between samples, for which the robot's last speed is carried on
_COASTING_S = 4.0  # a hand does not keep its speed for longer than this
_COASTING_PER_MISS = 0.7  # the share of that speed that is still assumed after each miss
_STIFFNESS_SD_SHARE = 0.3  # of the curvature that a stiffness predicts

_JITTER = 0.05**2 * np.eye(3)  # mm², of the tip about its smooth path
_DIRECTION_NOISE = 0.08**2 * np.eye(2)  # rad², of a heading measured on the last of the shaft
_CONTRAST_WEIGHT = 0.3  # of the newest volume, in the needle's running brightness
_CONFIRMING_MM = 2.5  # of advance without a miss, which no bright spot in the tissue would show

# Two rejected tips agree within this much, and this share of their distance from the belief.
_AGREEING_MM = 1.0
_AGREEING_SHARE = 0.3
_RECOVERY_TILT_SD = 0.05  # radians, added when they do

# The pose's process noise is scaled up while tips land further out than a χ² of 4.5 on average.
_USUAL_CHI2 = 4.5
_ADAPTATION_RATE = 0.05  # of the scale's logarithm, for each unit of χ²
_MOST_NOISE_SCALE = 400.0
_MOST_TURN_SCALE = 4.0  # a tip that keeps landing off has shifted, not swung round
_DOUBTFUL_SCALE = 1.5  # one tip at the gate, or two near it


@dataclass(frozen=True, eq=False)
class TipMeasurement:
    """A measured tip, with its covariance in mm²."""

    tip_mm: np.ndarray
    covariance: np.ndarray
    direction: np.ndarray | None = None
    contrast: float = 0.0  # in grey levels, of the needle in the volume that it came from
    has_depth: bool = True  # False for a point on the shaft, which places the tip only sideways


def with_offset(
    tip_mm: np.ndarray,
    covariance: np.ndarray,
    offset_covariance: np.ndarray,
    seen: TipMeasurement | None,
) -> tuple[np.ndarray, np.ndarray]:
    """A tip and its covariance in mm², allowing for a random offset that the state leaves out.

    A tip that is `seen` shows part of the offset. Its covariance must include the offset's.
    """
    if seen is None:
        return tip_mm, covariance + offset_covariance
    return _with_seen_offset(tip_mm, covariance, offset_covariance, seen.tip_mm, seen.covariance)


@numba.njit(cache=True)
def _with_seen_offset(
    tip_mm: np.ndarray,
    covariance: np.ndarray,
    offset_covariance: np.ndarray,
    seen_mm: np.ndarray,
    seen_covariance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    kept = np.zeros((3, 3))  # the identity less the gain
    shifted_mm = tip_mm.copy()
    for i in range(3):
        gain = solve(seen_covariance, offset_covariance[i])
        for j in range(3):
            kept[i, j] = (i == j) - gain[j]
            shifted_mm[i] += gain[j] * (seen_mm[j] - tip_mm[j])
    total = np.zeros((3, 3))
    for i in range(3):
        for j in range(i + 1):
            for m in range(3):
                total[i, j] += kept[i, m] * offset_covariance[m, j]
                for n in range(3):
                    total[i, j] += kept[i, m] * covariance[m, n] * kept[j, n]
            total[j, i] = total[i, j]
    return shifted_mm, total


@dataclass(frozen=True, eq=False)
class Observer:
    """All that is known of the needle at one time, in the tissue's frame."""

    setup: Setup
    by_hand: bool
    belief: Belief
    shaft: Shaft
    placed: bool = True  # False until a needle with no entry has been found
    time_s: float | None = None
    stiffness_curvature: float | None = None  # per mm, as the stiffness at the tip predicts it
    noise_scale: float = 1.0  # of the process noise, where the tissue moves more than expected

    # What the belief has been moved by.
    insertion_mm: float = 0.0
    roll_rad: float = 0.0

    # The robot, as of its last sample.
    push_axis: AxisFilter = _PUSH_SENSOR
    spin_axis: AxisFilter = _SPIN_SENSOR
    sample_s: float | None = None
    sample_gap_s: float = 0.0
    push_mm_s: float = 0.0
    spin_deg_s: float = 0.0
    log_silent: bool = False
    synchronised: bool = True  # its clock is good enough to give the roll

    # How the measurements have gone.
    misses: int = 0  # in a row
    rejected: tuple[np.ndarray, ...] = ()  # the last innovations that failed the gate
    contrast: float = 0.0  # the needle's recent brightness, in grey levels
    seen_from_mm: float | None = None  # the depth since which every image has shown the tip
    confirmed: bool = False  # the tip has been followed for some way, and not missed since
    ever_confirmed: bool = False
    restarts: int = 0

    @classmethod
    def at_entry(cls, setup: Setup, by_hand: bool) -> Observer:
        """With no entry in the set-up, the pose is a placeholder until `restarted_at` gives one."""
        entry = np.zeros(3) if setup.entry_mm is None else setup.entry_mm
        direction = np.eye(3)[2] if setup.direction is None else setup.direction
        pose_variances = state_noise.variances(
            across=setup.entry_sd_mm,
            along=setup.entry_sd_mm,
            tilt=math.radians(setup.direction_sd_deg),
        )
        if by_hand:
            pose_variances += state_noise.AT_ENTRY_BY_HAND
        rotation = frame_along(direction, setup.bend_direction)
        return cls(
            setup=setup,
            by_hand=by_hand,
            belief=_prior(setup, by_hand, entry, rotation, pose_variances),
            shaft=Shaft.starting_at(entry),
            placed=setup.entry_mm is not None,
            stiffness_curvature=_stiffness_curvature(setup, by_hand, entry),
        )

    def restarted_at(self, tip_mm: np.ndarray, heading: np.ndarray, behind_mm: float) -> Observer:
        """Give up the belief for a needle found elsewhere, with `behind_mm` of shaft at least."""
        if self.placed:
            rotation = frame_along(heading, self.belief.rotation[:, 0])
            shaft = self.shaft.corrected(tip_mm, tip_mm - self.tip, heading)
        else:
            rotation = frame_along(heading, self.setup.bend_direction)
            shaft = Shaft.starting_at(tip_mm - behind_mm * heading).advanced(tip_mm, behind_mm)
        belief = _prior(self.setup, self.by_hand, tip_mm, rotation, state_noise.AT_RESTART)
        belief.mean[k.TWIST] = self.belief.mean[k.TWIST]
        if not self.synchronised:
            belief.mean[k.CURVATURE] = 0
        return replace(
            self,
            belief=belief,
            shaft=shaft,
            placed=True,
            stiffness_curvature=_stiffness_curvature(self.setup, self.by_hand, tip_mm),
            noise_scale=1.0,
            insertion_mm=self._insertion_with(shaft) if self.placed else self.insertion_mm,
            misses=0,
            rejected=(),
            contrast=0.0,
            seen_from_mm=shaft.length - behind_mm,
            restarts=self.restarts + 1,
        )

    def on_new_clock(
        self, insertion_mm: float, rotation_deg: float, synchronised: bool
    ) -> Observer:
        """The same pose, with the robot's axes where its log has them now.

        What was learnt of the bend is dropped.
        """
        rotation = frame_along(self.heading, self.setup.bend_direction)
        belief = _prior(self.setup, self.by_hand, self.tip, rotation, state_noise.AT_NEW_CLOCK)
        if not synchronised:
            belief.mean[k.CURVATURE] = 0
        old_to_new = rotation.T @ self.belief.rotation
        turn_covariance = self.belief.covariance[k.TURN, k.TURN]
        belief.covariance[k.POSITION, k.POSITION] += self.tip_covariance
        belief.covariance[k.TURN, k.TURN] += old_to_new @ turn_covariance @ old_to_new.T
        return replace(
            self,
            belief=belief,
            noise_scale=1.0,
            insertion_mm=insertion_mm,
            roll_rad=math.radians(rotation_deg),
            push_axis=_PUSH_SENSOR._replace(value=insertion_mm),
            spin_axis=_SPIN_SENSOR._replace(value=rotation_deg),
            sample_s=self.time_s,
            push_mm_s=0.0,
            spin_deg_s=0.0,
            log_silent=False,
            synchronised=synchronised,
        )

    @property
    def is_doubtful(self) -> bool:
        """Whether the tip is unconfirmed, or has lately been further off than the model allows."""
        return self.noise_scale > _DOUBTFUL_SCALE or not self.confirmed

    @property
    def knows_bend(self) -> bool:
        """Whether the way that the bevel faces follows from the robot's rotation."""
        return not self.by_hand and self.synchronised and self.setup.bend_direction is not None

    @property
    def tip(self) -> np.ndarray:
        """In mm."""
        return self.belief.mean[k.POSITION]

    @property
    def tip_covariance(self) -> np.ndarray:
        """In mm²."""
        return self.belief.covariance[k.POSITION, k.POSITION]

    @property
    def heading(self) -> np.ndarray:
        """A unit vector."""
        return self.belief.rotation[:, 2]

    def path(self, distances_mm: np.ndarray) -> np.ndarray:
        """Points at these distances from the entry, going straight on past the tip."""
        return self.shaft.at(distances_mm, self.tip, self.heading)

    def estimate(self, seen: TipMeasurement | None = None) -> Estimate:
        """In the tissue's frame. `seen` is the tip that has just been taken in, if any."""
        time_s = self.time_s or 0.0
        if not self.placed:
            return Estimate.unplaced(time_s)
        state: Literal["seen", "predicted", "lost"] = "seen" if seen else "predicted"
        if self.misses:
            state = "lost"
        mean, rotation, covariance = self.belief
        curvature = self.shaft.curvature() if self.by_hand else abs(float(mean[k.CURVATURE]))
        tilt_to_heading = rotation[:, 1::-1] * (-1, 1)  # for a small turn about x, and about y
        seen_with_jitter = seen and replace(seen, covariance=seen.covariance + _JITTER)
        tip_mm, tip_covariance = with_offset(
            self.tip.copy(), self.tip_covariance.copy(), _JITTER, seen_with_jitter
        )
        return Estimate(
            time_s=time_s,
            state=state,
            tip_mm=tip_mm,
            direction=self.heading.copy(),
            covariance=tip_covariance,
            curvature_per_mm=curvature,
            twist_deg=math.degrees(mean[k.TWIST]),
            shortfall_mm=float(mean[k.SHORTFALL]),
            direction_covariance=tilt_to_heading @ covariance[k.TILT, k.TILT] @ tilt_to_heading.T,
            bevel_direction=self._bevel_direction() if self.knows_bend else None,
        )

    def _bevel_direction(self) -> np.ndarray:
        roll = self.roll_rad - self.belief.mean[k.TWIST]
        if self.belief.mean[k.CURVATURE] < 0:
            roll += math.pi
        return self.belief.rotation[:, :2] @ (math.cos(roll), math.sin(roll))

    def after_sample(self, sample: RobotSample) -> Observer:
        """Move on to a robot's sample, whose time is on the images' clock."""
        push_axis = self.push_axis.updated(sample.insertion_mm, sample.commanded_insertion_mm)
        spin_axis = self.spin_axis.updated(sample.rotation_deg, sample.commanded_rotation_deg)
        gap_s = self.sample_gap_s
        push_mm_s, spin_deg_s = self.push_mm_s, self.spin_deg_s
        if self.sample_s is not None and sample.time_s > self.sample_s:
            gap_s = sample.time_s - self.sample_s
            push_mm_s = (push_axis.value - self.push_axis.value) / gap_s
            spin_deg_s = (spin_axis.value - self.spin_axis.value) / gap_s
        start = self
        if self.sample_s is None and self.log_silent:
            # A log that starts late cannot undo what the images have shown.
            start = replace(self, insertion_mm=min(self.insertion_mm, push_axis.value))
        return replace(
            start._driven(sample.time_s, push_axis.value, spin_axis.value),
            push_axis=push_axis,
            spin_axis=spin_axis,
            sample_s=sample.time_s,
            sample_gap_s=gap_s,
            push_mm_s=push_mm_s,
            spin_deg_s=spin_deg_s,
            log_silent=False,
        )

    def after_move(self, push_mm: float, spin_deg: float, duration_s: float) -> Observer:
        """Move on by a planned push and spin."""
        time_s = (self.time_s or 0.0) + duration_s
        rotation_deg = math.degrees(self.roll_rad) + spin_deg
        return self._driven(time_s, self.insertion_mm + push_mm, rotation_deg)

    def at_time(self, time_s: float) -> Observer:
        """Move on to a time that has no robot sample of its own."""
        if time_s == self.time_s:
            return self
        if self.by_hand:
            return self._pushed_by_hand(time_s)
        since_sample_s = math.inf if self.sample_s is None else time_s - self.sample_s
        extrapolated_s = min(since_sample_s, _EXTRAPOLATED_GAPS * self.sample_gap_s)
        insertion_mm = self.push_axis.value + self.push_mm_s * extrapolated_s
        rotation_deg = self.spin_axis.value + self.spin_deg_s * extrapolated_s
        if self.log_silent:
            insertion_mm = self.insertion_mm
        moved = self._driven(time_s, insertion_mm, rotation_deg)
        silent_s = min(since_sample_s - extrapolated_s, self._elapsed_s(time_s))
        if silent_s <= 0:
            return moved
        belief = predict(moved.belief, state_noise.PER_SECOND_LOG_SILENT * silent_s)
        return replace(moved, belief=belief, log_silent=True)

    def _elapsed_s(self, time_s: float) -> float:
        return 0.0 if self.time_s is None else max(time_s - self.time_s, 0.0)

    def _driven(self, time_s: float, insertion_mm: float, rotation_deg: float) -> Observer:
        """Move on to where the robot's axes are, in steps that are short enough for the model."""
        push_mm = insertion_mm - self.insertion_mm
        spin = math.radians(rotation_deg) - self.roll_rad
        needed = max(abs(push_mm) / _LONGEST_STEP_MM, abs(spin) / _LONGEST_STEP_RAD, 1)
        steps = min(math.ceil(needed), _MOST_STEPS)
        noise = self._process_noise(abs(push_mm), self._elapsed_s(time_s)) / steps
        belief = self.belief
        shaft = self.shaft
        stiffness_curvature = self.stiffness_curvature
        for step in range(steps):
            belief, stiffness_curvature = self._with_stiffness(belief, stiffness_curvature)
            taken_up_mm = _taken_up_mm(self.insertion_mm + push_mm * step / steps, push_mm / steps)
            passed_on_mm = push_mm / steps - taken_up_mm
            belief = predict(
                belief,
                noise + state_noise.PER_MM_TAKEN_UP * abs(taken_up_mm),
                push_mm=max(passed_on_mm, 0),
                roll=self.roll_rad + spin * step / steps,
                spin=spin / steps,
            )
            belief.mean[k.SHORTFALL] += taken_up_mm
            step_mm = passed_on_mm * (1 - belief.mean[k.SLIP])
            if step_mm < 0:
                belief = _drawn_back(belief, shaft, step_mm)
            shaft = shaft.advanced(belief.mean[k.POSITION], step_mm)
        return replace(
            self,
            belief=belief,
            shaft=shaft,
            time_s=time_s,
            stiffness_curvature=stiffness_curvature,
            insertion_mm=insertion_mm,
            roll_rad=self.roll_rad + spin,
        )

    def _pushed_by_hand(self, time_s: float) -> Observer:
        elapsed_s = self._elapsed_s(time_s)
        coasted_s = min(elapsed_s, _COASTING_S) * _COASTING_PER_MISS**self.misses
        step_mm = float(self.belief.mean[k.SPEED]) * coasted_s
        noise = self._process_noise(abs(step_mm), elapsed_s)
        noise[k.CURVATURE : k.SPEED] = 0  # the robot's model is not in use
        belief = predict(self.belief, noise, by_hand_s=coasted_s)
        shaft = self.shaft.advanced(belief.mean[k.POSITION], step_mm)
        return replace(self, belief=belief, shaft=shaft, time_s=time_s)

    def _process_noise(self, distance_mm: float, elapsed_s: float) -> np.ndarray:
        per_mm = state_noise.PER_MM if self.knows_bend else state_noise.PER_MM_UNKNOWN_BEND
        if self.by_hand:
            per_second = state_noise.PER_SECOND_BY_HAND
        elif self.synchronised:
            per_second = state_noise.PER_SECOND
        else:
            per_second = state_noise.PER_SECOND_UNSYNCHRONISED
        noise = per_mm * distance_mm + per_second * elapsed_s
        noise[k.POSITION] *= self.noise_scale
        noise[k.TURN] *= min(self.noise_scale, _MOST_TURN_SCALE)
        return noise

    def _with_stiffness(self, belief: Belief, before: float | None) -> tuple[Belief, float | None]:
        """Scale what has been learnt of the curvature where the stiffness changes.

        `before`, and the number returned, are the curvatures that the stiffness predicts.
        """
        now = self.setup.expected_curvature(belief.mean[k.POSITION]) or before
        if not before or not now or now == before:
            return belief, now
        gain = np.ones(k.SIZE)
        gain[k.CURVATURE] = now / before
        covariance = belief.covariance * np.outer(gain, gain)
        return Belief(belief.mean * gain, belief.rotation, covariance), now

    def mahalanobis_sq(self, measured: TipMeasurement) -> float:
        """The squared distance of a measured tip from the expected one, in deviations."""
        innovation = measured.tip_mm - self.tip
        covariance = self.tip_covariance + measured.covariance + _JITTER
        return float(innovation @ solve(covariance, innovation))

    def after_measurement(self, measured: TipMeasurement | None) -> Observer:
        """Take in what an image showed, which may be nothing."""
        if measured is None:
            return self._missed()
        chi2 = self.mahalanobis_sq(measured)
        scale = self.noise_scale * math.exp(_ADAPTATION_RATE * (min(chi2, GATE) - _USUAL_CHI2))
        noise_scale = min(max(scale, 1.0), _MOST_NOISE_SCALE)
        if not measured.has_depth:
            # The shaft says nothing of whether the tip is where it should be.
            if chi2 > GATE:
                return replace(self, noise_scale=noise_scale)
            belief, shaft = self._corrected(self.belief, measured)
            return replace(self, belief=belief, shaft=shaft, noise_scale=noise_scale)

        belief = self.belief
        if chi2 > GATE:
            innovation = measured.tip_mm - self.tip
            if not self._agrees_with_rejected(innovation):
                rejected = (*self.rejected[-1:], innovation)
                return replace(self._missed(), rejected=rejected, noise_scale=noise_scale)
            # Outliers that agree with each other are the needle, and the belief is wrong.
            belief = _widened(belief, float(innovation @ innovation))
        belief, shaft = self._corrected(belief, measured)

        seen_from_mm = shaft.length if self.seen_from_mm is None else self.seen_from_mm
        followed = shaft.length - seen_from_mm > _CONFIRMING_MM
        # A tip that turns up where the filter expected it, after a miss, needs no new proof.
        confirmed = followed or (self.ever_confirmed and chi2 <= GATE)
        contrast = self.contrast or measured.contrast
        return replace(
            self,
            belief=belief,
            shaft=shaft,
            noise_scale=noise_scale,
            insertion_mm=self._insertion_with(shaft),
            misses=0,
            rejected=(),
            contrast=contrast + _CONTRAST_WEIGHT * (measured.contrast - contrast),
            seen_from_mm=seen_from_mm,
            confirmed=confirmed,
            ever_confirmed=self.ever_confirmed or confirmed,
        )

    def _corrected(self, belief: Belief, measured: TipMeasurement) -> tuple[Belief, Shaft]:
        innovation = measured.tip_mm - self.tip
        belief = correct(belief, k.POSITION, innovation, measured.covariance + _JITTER)
        if measured.direction is not None:
            x, y, _ = measured.direction @ belief.rotation
            belief = correct(belief, k.TILT, np.array([-y, x]), _DIRECTION_NOISE)
        tip = belief.mean[k.POSITION]
        return belief, self.shaft.corrected(tip, tip - self.tip, self.heading)

    def _agrees_with_rejected(self, innovation: np.ndarray) -> bool:
        reach_mm = _AGREEING_MM + _AGREEING_SHARE * math.hypot(*innovation)
        return any(math.dist(earlier, innovation) < reach_mm for earlier in self.rejected)

    def _insertion_with(self, shaft: Shaft) -> float:
        """What images follow while the log is silent must not be pushed in again after it."""
        followed_mm = shaft.length - self.shaft.length if self.log_silent else 0.0
        return self.insertion_mm + followed_mm

    def _missed(self) -> Observer:
        return replace(self, misses=self.misses + 1, seen_from_mm=None, confirmed=False)


def _taken_up_mm(from_mm: float, push_mm: float) -> float:
    """The part of a push from this insertion that goes into play and bowing, not to the tip."""
    end_mm = state_noise.TAKE_UP_MM / state_noise.TAKE_UP_SHARE
    before_mm = min(max(from_mm, 0.0), end_mm)
    after_mm = min(max(from_mm + push_mm, 0.0), end_mm)
    return state_noise.TAKE_UP_SHARE * (after_mm - before_mm)


def _stiffness_curvature(setup: Setup, by_hand: bool, tip_mm: np.ndarray) -> float | None:
    if by_hand or setup.bend_direction is None:
        return None
    return setup.expected_curvature(tip_mm)


def _prior(
    setup: Setup,
    by_hand: bool,
    tip_mm: np.ndarray,
    rotation: np.ndarray,
    pose_variances: np.ndarray,
) -> Belief:
    """A belief that has learnt nothing yet."""
    mean = np.zeros(k.SIZE)
    mean[k.POSITION] = tip_mm
    mean[k.LOG_WINDUP] = math.log(state_noise.TYPICAL_WINDUP_RAD)
    mean[k.SLIP] = 0.0 if by_hand else state_noise.SLIP_AT_ENTRY
    variances = pose_variances + (state_noise.AT_START_BY_HAND if by_hand else state_noise.AT_START)
    if curvature := _stiffness_curvature(setup, by_hand, tip_mm):
        mean[k.CURVATURE] = curvature
        variances[k.CURVATURE] = (_STIFFNESS_SD_SHARE * curvature) ** 2
    elif not by_hand and setup.bend_direction is not None:
        mean[k.CURVATURE] = state_noise.TYPICAL_CURVATURE_PER_MM
    covariance = np.diag(variances)
    covariance[k.POSITION, k.POSITION] = rotation * variances[k.POSITION] @ rotation.T
    return Belief(mean, rotation, covariance)


def _widened(belief: Belief, position_variance: float) -> Belief:
    added = np.zeros(k.SIZE)
    added[k.POSITION] = position_variance
    added[k.TILT] = _RECOVERY_TILT_SD**2
    return belief._replace(covariance=belief.covariance + np.diag(added))


def _drawn_back(belief: Belief, shaft: Shaft, step_mm: float) -> Belief:
    """A needle that is pulled goes back along its own track, whichever way its bevel faces."""

    def pose_at(length_mm: float) -> tuple[np.ndarray, np.ndarray]:
        # The heading is that of a chord 2 to 6 mm further back, which smooths out kinks.
        distances = length_mm - np.array([0.0, 2.0, 6.0])
        point, near, far = shaft.at(distances, belief.mean[k.POSITION], belief.rotation[:, 2])
        return point, (near - far) / np.linalg.norm(near - far)

    old_point, old_heading = pose_at(shaft.length)
    new_point, new_heading = pose_at(shaft.length + step_mm)
    mean = belief.mean.copy()
    mean[k.POSITION] += new_point - old_point
    mean[k.SHORTFALL] += step_mm * mean[k.SLIP] / (1 - mean[k.SLIP])
    mean[k.SLIP] += step_mm * k.SLIP_GROWTH_PER_MM
    turn = np.cross(old_heading, new_heading) @ belief.rotation
    return Belief(mean, turned(belief.rotation, *turn), belief.covariance)
