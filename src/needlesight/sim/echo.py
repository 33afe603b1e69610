"""How a needle looks, and the spread of looks that the network is trained on."""

from dataclasses import dataclass, replace

from needlesight.sim.noise import Rng, between, chance, log_between, random_seed, sign, sometimes


@dataclass(frozen=True)
class Echo:
    """How one needle looks.

    A contrast is brightness above the tissue, 0 to 1. Rows are those of the beam grid. The
    artefacts are shares of the needle's own echo, and 0 turns one off.

    Example:
        >>> plain_at_any_angle = Echo(diffuse=0.3)
    """

    diffuse: float = 0.02  # the contrast at any angle
    specular: float = 0.55  # the further contrast where the beam is square to the shaft
    aperture_deg: float = 10.0  # the Gaussian deviation of the angles that count as square
    edge_wave_deg: float = 0.0  # off square, at which a mirror's end outshines its shaft
    ring_down_rows: float = 0.0  # fused with the wall, so that it looks thick
    glow: float = 0.0  # a blurred sheath, from the beam's side lobes and thickness
    beading: float = 0.05  # the deviation of brightness along the shaft, as a share of it
    ragged_rows: float = 0.0  # by which the ring-down wanders
    etching: float = 0.0  # the share of the echo that comes from a chain of corner reflectors
    bow: float = 0.0  # as a share of the length; tissue bends a needle, as does the speed of sound
    breaks: float = 0.0  # the share of the echo that is lost where the shaft slips out of plane
    entry_fade: float = 0.0  # the share of the visible shaft lost at the entry, out of plane
    tip: float = 0.0  # the contrast of a bright spot at the tip
    bevel: bool = False  # a dark gap just behind the tip
    taper: float = 0.0  # the share of the shaft's brightness and thickness that is lost by its tip
    dim_point_rows: float = 0.0  # at the front: a stylet, or a bevel that is turned away
    end_fade_rows: float = 0.0  # over which the shaft fades to nothing, as it leaves the plane
    repeats: int = 0  # of the reverberation; 0 for a few
    track: float = 0.0  # what air leaves in the needle's path
    reverberation: float = 0.35  # each repeat of the wall, as a share of the one before
    repeat_gap_rows: float = 6.0
    dense_reverberation: float = 0.0  # repeats that are too close to resolve
    comet_tail: float = 0.0  # beneath the tip
    shadow: float = 0.0  # the share of the tissue's brightness that is lost beneath the shaft
    tip_side_lobes: float = 0.0
    shaft_side_lobes: float = 0.0
    grating_lobe: float = 0.0  # over the tip, in steered frames
    seed: int = 0  # of its texture, which is the same in every frame

    def without_tip_artefacts(self) -> Echo:
        """The same look, with nothing bright at the tip."""
        return replace(self, tip=0.0, comet_tail=0.0, tip_side_lobes=0.0)

    def leaving_plane(self, fade_rows: float) -> Echo:
        """The same look, where the end that shows is not the needle's point."""
        return replace(
            self.without_tip_artefacts(),
            bevel=False,
            dim_point_rows=0.0,
            taper=0.0,
            end_fade_rows=fade_rows,
        )


def random_echo(rng: Rng, convex: bool, steered: bool) -> Echo:
    """A needle's look. The spread is meant to be wider than that of real scanners."""
    echo = _steered_echo(rng) if steered else _unsteered_echo(rng, convex)
    echo = replace(echo, track=between(rng, 0.12, 0.5))
    return echo if steered else _with_extremes(rng, echo, convex)


def as_flat_needle(rng: Rng, echo: Echo) -> Echo:
    """A flat needle is a bright mirror, and so long that its far end is often out of the plane."""
    echo = replace(
        echo,
        entry_fade=sometimes(rng, 0.5, 0.25, 0.6),
        specular=between(rng, 0.2, 0.7),
        aperture_deg=20,
    )
    if not chance(rng, 0.4):
        return echo
    # Square to the beams, a hollow needle rings on and on, and its open end most of all.
    return replace(
        echo,
        specular=between(rng, 0.5, 1.4),
        ring_down_rows=between(rng, 0, 6),
        comet_tail=rng.random(),
        reverberation=between(rng, 0.6, 0.92),
        repeat_gap_rows=between(rng, 4, 16),
        repeats=int(rng.integers(3, 16)),
    )


def _steered_echo(rng: Rng) -> Echo:
    """A smooth needle, which shows mostly to beams that meet it squarely."""
    return Echo(
        diffuse=sometimes(rng, 0.55, 0.0, 0.2),
        specular=between(rng, 0.15, 0.7),
        aperture_deg=between(rng, 6, 14),
        edge_wave_deg=sometimes(rng, 0.85, 3, 8),
        ring_down_rows=sometimes(rng, 0.15, 1, 4),
        beading=log_between(rng, 0.02, 0.25),
        breaks=sometimes(rng, 0.2, 0.2, 0.7),
        tip=sometimes(rng, 0.2, 0.05, 0.3),
        bevel=chance(rng, 0.1),
        reverberation=sometimes(rng, 0.65, 0.2, 0.8),
        repeat_gap_rows=between(rng, 3, 11),
        dense_reverberation=sometimes(rng, 0.15, 0.1, 0.5),
        shadow=sometimes(rng, 0.3, 0.1, 0.5),
        grating_lobe=sometimes(rng, 0.15, 0.2, 0.6),
        seed=random_seed(rng),
    )


def _unsteered_echo(rng: Rng, convex: bool) -> Echo:
    side = sign(rng)
    most_bow = 0.03 if chance(rng, 0.4) else 0.01
    bow = side * sometimes(rng, 0.3, 0.002, most_bow)
    if chance(rng, 0.06 if convex else 0.2):
        echo = _etched_echo(rng)
    elif chance(rng, 0.15 if convex else 0.6):
        echo = _thin_echo(rng, convex)
    else:
        echo = _thick_echo(rng, convex)
    return replace(echo, bow=bow, seed=random_seed(rng))


def _etched_echo(rng: Rng) -> Echo:
    return Echo(
        diffuse=between(rng, 0.16, 0.48),
        specular=sometimes(rng, 0.3, 0.0, 0.3),
        ring_down_rows=sometimes(rng, 0.5, 1.5, 5),
        beading=between(rng, 0.1, 0.5),
        etching=between(rng, 0.3, 0.95),
        breaks=sometimes(rng, 0.4, 0.2, 0.8),
        entry_fade=sometimes(rng, 0.5, 0.1, 0.5),
        tip=sometimes(rng, 0.3, 0.1, 0.35),
        reverberation=sometimes(rng, 0.2, 0.2, 0.6),
        dense_reverberation=sometimes(rng, 0.7, 0.3, 1.2),
        comet_tail=sometimes(rng, 0.3, 0.2, 0.7),
        shaft_side_lobes=sometimes(rng, 0.55, 0.3, 1.5),
    )


def _thin_echo(rng: Rng, convex: bool) -> Echo:
    return Echo(
        diffuse=log_between(rng, 0.06, 0.4),
        specular=sometimes(rng, 0.55, 0.0, 0.5),
        aperture_deg=between(rng, 6, 22),
        beading=log_between(rng, 0.04, 0.3),
        breaks=sometimes(rng, 0.45, 0.2, 0.9),
        entry_fade=sometimes(rng, 0.4, 0.1, 0.7),
        tip=sometimes(rng, 0.35, 0.05, 0.3),
        bevel=chance(rng, 0.2),
        reverberation=sometimes(rng, 0.45, 0.2, 0.95),
        repeat_gap_rows=log_between(rng, 2.5, 10),
        dense_reverberation=sometimes(rng, 0.15, 0.15, 1.0),
        comet_tail=sometimes(rng, 0.1, 0.2, 0.8),
        shadow=sometimes(rng, 0.35, 0.1, 0.6),
        tip_side_lobes=sometimes(rng, 0.55 if convex else 0.1, 0.25, 0.7),
        shaft_side_lobes=sometimes(rng, 0.7 if convex else 0.08, 0.3, 1.1),
    )


def _thick_echo(rng: Rng, convex: bool) -> Echo:
    return Echo(
        diffuse=log_between(rng, 0.09, 0.55),
        specular=sometimes(rng, 0.55, 0.0, 0.5),
        aperture_deg=between(rng, 6, 22),
        ring_down_rows=sometimes(rng, 0.85, 1.5, 11),
        beading=between(rng, 0.05, 0.5),
        glow=sometimes(rng, 0.55, 0.3, 0.9),
        ragged_rows=sometimes(rng, 0.5, 0.3, 1.5),
        breaks=sometimes(rng, 0.45, 0.2, 0.9),
        entry_fade=sometimes(rng, 0.4, 0.1, 0.7),
        tip=sometimes(rng, 0.85 if convex else 0.6, 0.15, 0.7),
        bevel=chance(rng, 0.2),
        reverberation=sometimes(rng, 0.45, 0.2, 0.95),
        repeat_gap_rows=log_between(rng, 2.5, 10),
        dense_reverberation=sometimes(rng, 0.5 if convex else 0.65, 0.15, 1.0),
        comet_tail=sometimes(rng, 0.2 if convex else 0.4, 0.2, 0.8),
        shadow=sometimes(rng, 0.35, 0.1, 0.6),
        tip_side_lobes=sometimes(rng, 0.55 if convex else 0.1, 0.25, 0.7),
        shaft_side_lobes=sometimes(rng, 0.7 if convex else 0.4, 0.3, 1.1),
    )


def _with_extremes(rng: Rng, echo: Echo, convex: bool) -> Echo:
    """Some needles taper, have a dim point, saturate, cast a full shadow or ring on and on."""
    if chance(rng, 0.25):
        echo = replace(echo, taper=between(rng, 0.2, 0.8))
    if chance(rng, 0.15):
        echo = replace(echo.without_tip_artefacts(), dim_point_rows=between(rng, 5, 20))
    if chance(rng, 0.18):
        echo = replace(
            echo,
            diffuse=between(rng, 0.55, 1.3),
            ring_down_rows=max(echo.ring_down_rows, between(rng, 0, 6)),
        )
    if chance(rng, 0.08):
        echo = replace(echo, shadow=between(rng, 0.6, 1))
    if not convex and chance(rng, 0.05):
        echo = replace(
            echo, reverberation=between(rng, 0.7, 0.95), repeats=int(rng.integers(5, 16))
        )
    return echo
