"""A procedure's measures and events, from its tips as they come."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import get_args

from needlesight.core.measures import Event, EventName, Measures, Summary, Target
from needlesight.metrics.tip_samples import RunningMedian, Sample, Tip
from needlesight.metrics.travel import (
    STEADY_MM_S,
    FalseTipDetector,
    PassCounter,
    PathLength,
    advance_mm,
)

LOST_S = 0.3  # a tip that is unseen for less is a flicker, which an observer would not note
LEAVING_MM = 10.0  # a needle that is pulled back and vanishes with less shaft has left the image
UNSEEN_JITTER_MM = 1.0  # two sightings of a resting tip differ by as much
MOSTLY_DOUBTFUL = 0.5  # the doubtful share above which a recording is flagged


@dataclass
class _Durations:
    """Seconds, in all and in each kind of frame."""

    all: float = 0.0
    tip_seen: float = 0.0
    doubtful: float = 0.0
    checked: float = 0.0

    def add(self, sample: Sample, seconds: float) -> None:
        self.all += seconds
        if sample.tip is not None:
            self.tip_seen += seconds
        if sample.doubtful:
            self.doubtful += seconds
        if sample.checked:
            self.checked += seconds

    def include(self, other: _Durations) -> None:
        self.all += other.all
        self.tip_seen += other.tip_seen
        self.doubtful += other.doubtful
        self.checked += other.checked


class ProcedureMeter:
    """Add every frame's sample in order, then `finish`. It holds under a second of them."""

    def __init__(self, target: Target | None = None) -> None:
        self._target = target
        self._median = RunningMedian()
        self._path = PathLength()
        self._counter = PassCounter()
        self._is_false_tip = FalseTipDetector()
        self._occurrences: list[tuple[Sample, EventName]] = []
        self._needle_time = _Durations()
        self._gap_time = _Durations()  # since it last showed: counts if the needle is still in
        self._previous: Sample | None = None
        self._entry: Sample | None = None
        self._last_tip: Tip | None = None  # the last median that counted
        self._last_tip_s = 0.0
        self._lost_since: Sample | None = None  # the first frame since then
        self._reached: Sample | None = None
        self._cut = False  # since the last sighting
        self._unseen_mm = 0.0

    def add(self, sample: Sample) -> None:
        """Take the next frame."""
        for ready in self._median.add(sample):
            self._add_smoothed(*ready)

    def finish(self, timed: bool, scaled: bool) -> Summary:
        """The summary. It has seconds only if `timed`, and millimetres only if `scaled`."""
        for ready in self._median.finish():
            self._add_smoothed(*ready)
        if self._lost_since and self._previous and self._is_lost(self._previous):
            if self._has_left():
                self._leave()
            else:
                self._occurrences.append((self._lost_since, "tip_lost"))
        if not self._needle_time.all:
            return Summary(Measures(flag="no needle found"), [])
        events = self._events()
        return Summary(self._measures(events, timed, scaled), events)

    def _add_smoothed(self, sample: Sample, tip: Tip | None) -> None:
        seconds = sample.clock_s - self._previous.clock_s if self._previous else 0.0
        self._previous = sample
        self._cut |= not sample.follows_on
        if sample.needle_shown:
            if self._entry is None or (self._is_lost(sample) and self._has_left()):
                self._enter(sample)
            self._needle_time.include(self._gap_time)
            self._needle_time.add(sample, seconds)
            self._gap_time = _Durations()
        else:
            self._gap_time.add(sample, seconds)
        if tip:
            self._add_tip(sample, tip)
        elif self._last_tip:
            self._lost_since = self._lost_since or sample

    def _is_lost(self, now: Sample) -> bool:
        return self._lost_since is not None and now.clock_s - self._lost_since.clock_s >= LOST_S

    def _has_left(self) -> bool:
        return (
            self._last_tip is not None
            and self._counter.pulled_back
            and self._last_tip.shaft_mm < LEAVING_MM
        )

    def _enter(self, sample: Sample) -> None:
        self._leave()
        self._occurrences.append((sample, "entry"))
        self._entry = self._entry or sample
        self._gap_time = _Durations()

    def _leave(self) -> None:
        if self._lost_since and self._last_tip:
            self._occurrences.append((self._lost_since, "withdrawal"))
            self._path.add(-self._last_tip.shaft_mm * self._last_tip.direction)
        self._last_tip = self._lost_since = None

    def _add_tip(self, sample: Sample, tip: Tip) -> None:
        was_lost = self._is_lost(sample)
        is_false_tip = self._is_false_tip(tip)
        if self._lost_since and was_lost:
            self._occurrences += [(self._lost_since, "tip_lost"), (sample, "tip_found")]
        self._lost_since = None
        if self._last_tip is None:
            self._counter.begin(sample, tip)
            if sample.frame and tip.shaft_mm < LEAVING_MM:
                # It has come this far while too short to be found.
                self._path.add(tip.shaft_mm * tip.direction)
        elif is_false_tip and not (was_lost or self._cut):
            return
        elif not self._cut:  # across a cut, positions cannot be compared
            self._move(self._last_tip, sample, tip, was_lost)
        if not self._reached and self._is_on_target(tip):
            self._reached = sample
            self._occurrences.append((sample, "target_reached"))
        self._last_tip = tip
        self._last_tip_s = sample.clock_s
        self._cut = False

    def _is_on_target(self, tip: Tip) -> bool:
        if self._target is None:
            return False
        x, y, radius = self._target
        return abs(tip.pixel - complex(x, y)) <= radius

    def _move(self, before: Tip, sample: Sample, tip: Tip, unseen: bool) -> None:
        advanced_mm = advance_mm(before, tip)
        self._path.add(tip.mm - before.mm)
        steady = advanced_mm <= STEADY_MM_S * min(sample.clock_s - self._last_tip_s, LOST_S)
        self._counter.add(sample, tip, advanced_mm, steady)
        if unseen and advanced_mm > UNSEEN_JITTER_MM:
            self._unseen_mm += advanced_mm

    def _events(self) -> list[Event]:
        passes = self._counter.passes
        occurrences = self._occurrences.copy()
        occurrences += [(each.start, "pass") for each in passes]
        occurrences += [
            (later.start, "redirection")
            for earlier, later in pairwise(passes)
            if later.redirects(earlier)
        ]
        occurrences.sort(key=lambda each: (each[0].frame, get_args(EventName).index(each[1])))
        starts = [each.start.frame for each in passes]
        return [
            Event(at.frame, at.time_s, name, pass_number=max(bisect_right(starts, at.frame), 1))
            for at, name in occurrences
        ]

    def _measures(self, events: list[Event], timed: bool, scaled: bool) -> Measures:
        seconds = self._needle_time
        measures = Measures(
            needle_s=round(seconds.all, 3) if timed else None,
            tip_visible_share=round(seconds.tip_seen / seconds.all, 3),
            doubtful_share=round(seconds.doubtful / seconds.all, 3),
            checked_share=round(seconds.checked / seconds.all, 3),
        )
        if not self._counter.passes:
            return replace(measures, flag="no tip found")
        to_target_s = None
        if timed and self._reached and self._entry:
            to_target_s = round(self._reached.clock_s - self._entry.clock_s, 3)
        return replace(
            measures,
            passes=len(self._counter.passes),
            redirections=sum(each.event == "redirection" for each in events),
            time_to_target_s=to_target_s,
            unseen_advance_mm=round(self._unseen_mm, 1) if scaled else None,
            path_mm=round(self._path.mm, 1) if scaled else None,
            target_reached=int(self._reached is not None) if self._target else None,
            flag="mostly doubtful" if seconds.doubtful > MOSTLY_DOUBTFUL * seconds.all else None,
        )
