"""Every number that the 2D tracker is tuned by."""

from dataclasses import dataclass, fields

from needlesight.core.errors import InputError


@dataclass(frozen=True)
class TrackerSettings:
    """The 2D tracker's parameters.

    Times are in seconds, and lengths are shares of the image's size. Costs and evidence are
    natural log odds.

    Attributes:
        still_probability: a needle's probability at which a frame with no neighbours claims it.
        parked_probability: the same, averaged over `support_s`, for a track that has not moved.
        moved_probability: the same, for one that has moved like a needle.
        sustained_probability: the same, averaged over `sustained_s` or its whole life, which a
            whole-recording answer also asks of a track that never moves.
        track_probability: below this, a frame counts against the track that passes through it.
        sure_probability: below this, a claimed tip is doubtful.
        off_plane_probability: averaged over `support_s`, above which a shaft's end is no tip.
        sure_off_plane_probability: the same, above which it is a doubtful tip.
        sure_radius: a tip whose 95% radius is larger is doubtful.
        sure_radius_mm: the same in millimetres, where the scale is known.
        independent_s: a detector repeats its mistakes, so frames within this time count as one.
        support_s: how long a track's evidence is averaged over.
        sustained_s: longer than a heartbeat, in which a wall may look like a needle for a moment.
        most_evidence: the most that one independent frame can count for.
        slide_evidence: what an independent frame adds while the tip slides along its shaft.
        slide_speed: from which a tip counts as sliding in full, a second.
        entry_cost: of a needle appearing. It keeps brief look-alikes out.
        exit_cost: of a needle disappearing.
        fade_cost: of `independent_s` in which a followed needle does not show.
        old_track_cost: of a tip that hops to where the needle has been drawn back from.
        old_track_s: how long that place is remembered once the needle is no longer followed.
        hop: how far ahead of the followed tip another must be, to count as a hop.
        longest_fade_s: the longest gap that a track can bridge.
        coast_s: how long a live answer predicts a needle that does not show.
        jitter: how far a resting tip moves from frame to frame.
        push_speed: of an ordinary push along the shaft, a second. A jab costs a little more.
        sway_speed: of the shaft sideways, a second.
        travel: how far a tip must move steadily along its shaft, to move like a needle.
        lookahead_s: how much of the future a whole-recording answer uses, at least.
    """

    still_probability: float = 0.7
    parked_probability: float = 0.85
    moved_probability: float = 0.7
    sustained_probability: float = 0.9
    track_probability: float = 0.2
    sure_probability: float = 0.9
    off_plane_probability: float = 0.6
    sure_off_plane_probability: float = 0.2
    sure_radius: float = 0.05
    sure_radius_mm: float = 4.0
    independent_s: float = 0.12
    support_s: float = 0.3
    sustained_s: float = 2.0
    most_evidence: float = 8.0
    slide_evidence: float = 1.5
    slide_speed: float = 0.15
    entry_cost: float = 2.0
    exit_cost: float = 2.2
    fade_cost: float = 0.7
    longest_fade_s: float = 1.0
    coast_s: float = 0.35
    jitter: float = 0.01
    push_speed: float = 0.4
    sway_speed: float = 0.15
    travel: float = 0.06
    lookahead_s: float = 20.0
    old_track_cost: float = 3.5
    old_track_s: float = 10.0
    hop: float = 0.08

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            limit = 1 if setting.name.endswith("probability") else float("inf")
            if not 0 < value < limit:
                raise InputError(f"{setting.name} must be above 0 and below {limit}, got {value}")
