"""From a scene to a labelled example: a still, a frame of a stream, or a steered pair.

Each function gives None where the needle is too faint to label.
"""

from dataclasses import replace

import numpy as np

from needlesight.core.mapping import beams_to_normal, scale
from needlesight.core.needle import Needle
from needlesight.sim.earlier import off_plane_past, random_past, running_mean
from needlesight.sim.echo import as_flat_needle, random_echo
from needlesight.sim.example import Example
from needlesight.sim.framing import Framing
from needlesight.sim.motion import SceneState
from needlesight.sim.noise import Rng, between, chance, log_between, random_seed
from needlesight.sim.overlay import draw_doppler
from needlesight.sim.placement import drawn_back, random_needle
from needlesight.sim.probe import BeamGrid
from needlesight.sim.scene import VISIBLE, Scan, Scene

_VISIBLE_AT_REST = 1.25  # as VISIBLE, for a needle that no motion gives away
_FLAT_DEG = 17  # a needle within this of a linear probe's face is a mirror to it
_STREAM_SHARE = 0.55  # of unsteered examples, that have earlier frames
# Only motion tells a needle from its old track, and a shaft that leaves the plane from a faint tip.
# So streams have more of both than stills have.
_TRACK_SHARE_OF_STREAMS = 0.38
_TRACK_SHARE_OF_STILLS = 0.08
_FADING_SHARE_OF_STREAMS = 0.24  # of the shafts with no track
_FADING_SHARE_OF_STILLS = 0.14
_OFF_PLANE_SHARE = 0.6  # of a stream's fading shafts, that go on advancing
_HIDDEN_TIP_SHARE = 0.3  # of the tips that do not show, that are kept to teach doubt


def steered_pair(
    scene: Scene, framing: Framing, steer_deg: float, read_steered: bool
) -> Example | None:
    """The steered frame with the normal one as its reference, or else the normal frame alone."""
    state = SceneState(framing.whole_needle)
    steered = scene.scan(state, steer_deg)
    if framing.needle and min(steered.visibility, steered.tip_visibility) < VISIBLE:
        return None
    normal = scene.scan(state)
    if not read_steered:
        unsheared = beams_to_normal(steer_deg).inverse @ framing.pixel_to_mm
        return replace(framing, pixel_to_mm=unsheared).example(normal, scene.echo)
    return replace(
        framing.example(steered, scene.echo),
        from_left=scene.seed % 4 == 0,  # the side is known for a quarter of pairs
        steer_deg=steer_deg,
        reference=framing.picture(normal),
    )


def empty_frame(rng: Rng, scene: Scene, framing: Framing) -> Example:
    """An unsteered frame with no needle, though its earlier frames may have had one."""
    now = SceneState()
    past = random_past(rng, now, scene.probe.depth_mm) if chance(rng, _STREAM_SHARE) else None
    if past and chance(rng, 0.2):  # a needle has just been pulled out
        withdrawn = random_needle(rng, BeamGrid(scene.probe))
        past = replace(past, needle=withdrawn)
        if chance(rng, 0.75):
            now = replace(now, deepest=withdrawn)
            on_its_way = drawn_back(withdrawn, withdrawn.length * between(rng, 0, 0.7))
            past = replace(past, needle=on_its_way, deepest=withdrawn)
    return _example(rng, scene, framing, scene.scan(now), now, past)


def needle_frame(rng: Rng, scene: Scene, framing: Framing) -> Example | None:
    """An unsteered frame of the framing's needle."""
    assert framing.needle
    depth_mm = scene.probe.depth_mm
    in_stream = chance(rng, _STREAM_SHARE)
    scene = _suited_to_angle(rng, scene, framing.needle)
    now = SceneState(framing.whole_needle)
    if chance(rng, _TRACK_SHARE_OF_STREAMS if in_stream else _TRACK_SHARE_OF_STILLS):
        track_mm = depth_mm * log_between(rng, 0.07, 0.5)
        now = replace(now, deepest=drawn_back(framing.needle, -track_mm))
    past = random_past(rng, now, depth_mm) if in_stream else None

    fading_share = _FADING_SHARE_OF_STREAMS if in_stream else _FADING_SHARE_OF_STILLS
    fades_out = not (framing.leaves_image or now.deepest) and chance(rng, fading_share)
    off_plane = fades_out and in_stream and chance(rng, _OFF_PLANE_SHARE)
    if fades_out:
        scene = replace(scene, echo=scene.echo.leaving_plane(log_between(rng, 8, 45)))
    if past and off_plane:
        now = replace(now, slid_mm=depth_mm)  # so that it is still positive in the past
        past = off_plane_past(rng, now, past, depth_mm)

    moved = past is not None and past.needle != now.needle
    if chance(rng, 0.06 if moved else 0.015):
        scene = _with_second_needle(rng, scene)

    scan = scene.scan(now)
    if scan.visibility < (VISIBLE if moved else _VISIBLE_AT_REST):
        return None
    tip_is_hidden = not (framing.leaves_image or fades_out) and scan.tip_visibility < VISIBLE
    if tip_is_hidden and not chance(rng, _HIDDEN_TIP_SHARE):
        return None
    example = _example(rng, scene, framing, scan, now, past)
    return replace(example, off_plane=off_plane) if framing.can_be_labelled else None


def _suited_to_angle(rng: Rng, scene: Scene, needle: Needle) -> Scene:
    if scene.probe.is_convex or abs(needle.angle_deg) > _FLAT_DEG or chance(rng, 0.5):
        return scene
    return replace(scene, echo=as_flat_needle(rng, scene.echo))


def _with_second_needle(rng: Rng, scene: Scene) -> Scene:
    needle = random_needle(rng, BeamGrid(scene.probe))
    if chance(rng, 0.5):
        needle = scale(-1, 1).needle(needle)
    echo = random_echo(rng, scene.probe.is_convex, steered=False)
    return replace(scene, second_needle=(needle, echo))


def _example(
    rng: Rng, scene: Scene, framing: Framing, scan: Scan, now: SceneState, past: SceneState | None
) -> Example:
    """`scan` is of `now`. Where there is a past, its running mean is the reference."""
    earlier = running_mean(rng, scene, scan, now, past) if past else None
    if chance(rng, 0.05):
        seed = random_seed(rng)
        for each in filter(None, (scan, earlier)):
            draw_doppler(each.beams, np.random.default_rng(seed), scene.probe.is_convex)
    example = framing.example(scan, scene.echo)
    return replace(example, reference=framing.picture(earlier)) if earlier else example
