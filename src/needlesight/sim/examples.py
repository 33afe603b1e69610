"""Random training examples: needles drawn into recorded frames, and into scenes of any probe."""

from dataclasses import replace
from typing import Literal

from needlesight.core import model
from needlesight.sim.acquisition import empty_frame, needle_frame, steered_pair
from needlesight.sim.augmentation import restyled
from needlesight.sim.backgrounds import Background, Backgrounds
from needlesight.sim.echo import random_echo
from needlesight.sim.example import Example
from needlesight.sim.framing import Framing, random_view
from needlesight.sim.imaging import random_imaging
from needlesight.sim.noise import Rng, between, chance, random_seed
from needlesight.sim.placement import at_bright_wall, random_needle, random_path, within
from needlesight.sim.probe import BeamGrid, Probe, random_probe
from needlesight.sim.scene import VISIBLE as VISIBLE
from needlesight.sim.scene import Scene, random_scene
from needlesight.sim.tissue import Tissue

Scenes = Literal["mixed", "pairs", "normal frames of pairs"]
_PAIR_SHARE = 0.25  # of mixed scenes
_CONVEX_SHARE = 0.55  # of unsteered scenes
_NEEDLE_SHARE = 0.76
_AT_WALL_SHARE = 0.2  # of unsteered needles, that stop at bright tissue
_TRIES = 20  # to draw a visible needle into one recorded frame
_FAN_FILL = 0.8  # a recorded frame that fills less of its rectangle is taken for a fan
# A recorded frame is drawn into as if it were this grid's, one pixel a beam and a sample.
_FRAME_GRID = BeamGrid(Probe(width_mm=40, depth_mm=40, beams=model.SIZE, samples=model.SIZE))


def random_example(rng: Rng, backgrounds: Backgrounds, scenes: Scenes = "mixed") -> Example:
    """A simulated frame in a random scanner's look."""
    while True:
        example = restyled(rng, scanned_example(rng, backgrounds, scenes))
        if example.is_fair:
            return example


def scanned_example(rng: Rng, backgrounds: Backgrounds, scenes: Scenes = "mixed") -> Example:
    """A random probe on recorded or simulated tissue, with a needle or without."""
    # The kind of example is settled first, or the kinds that often fail would be rare.
    steered = chance(rng, _PAIR_SHARE) or scenes != "mixed"
    steer_deg = between(rng, 3, 45) if steered else 0.0
    convex = not steered and chance(rng, _CONVEX_SHARE)
    present = chance(rng, _NEEDLE_SHARE)
    leaves_image = present and not convex and chance(rng, 0.06 if steered else 0.04)
    place = random_path if leaves_image else random_needle
    while True:
        grid = BeamGrid(random_probe(rng, convex, steered), steer_deg)
        view = random_view(rng, grid.probe, steer_deg)
        framing = Framing(view, place(rng, grid) if present else None, leaves_image)
        if not framing.can_be_labelled:
            continue
        if example := _scanned(rng, grid, framing, backgrounds, scenes):
            return example


def recorded_example(rng: Rng, backgrounds: Backgrounds, index: int, present: bool) -> Example:
    """A whole recorded frame as it is, or with a needle and nothing else drawn in.

    The frames that teach "no needle" are also given needles, or their look alone would settle it.
    A frame in which no needle will show comes back as it is.
    """
    framing = Framing(_FRAME_GRID.mm_to_grid.inverse)
    if present:
        for _ in range(_TRIES):
            if example := _with_needle(rng, _recorded_scene(rng, backgrounds[index]), framing):
                return example
    example = empty_frame(rng, _recorded_scene(rng, backgrounds[index]), framing)
    return replace(example, background=index)


def _scanned(
    rng: Rng, grid: BeamGrid, framing: Framing, backgrounds: Backgrounds, scenes: Scenes
) -> Example | None:
    """One try, in a fresh scene. None if the needle is too faint there."""
    steered = bool(grid.steer_deg)
    recorded_share = _recorded_share(grid) * backgrounds.sufficiency
    scene = random_scene(rng, grid.probe, backgrounds, recorded_share, steered)
    needle = framing.needle
    if needle and not (framing.leaves_image or steered) and chance(rng, _AT_WALL_SHARE):
        needle = at_bright_wall(needle, grid, scene.tissue.brightness)
        framing = replace(framing, needle=needle)
    # A target is drawn with a needle or without, or it would be a clue.
    if chance(rng, 0.25 if scene.tissue.phantom and not steered else 0.05):
        aimed = needle or random_needle(rng, grid)
        scene = replace(scene, target_mm=aimed.tip)

    if steered:
        read_steered = scenes != "normal frames of pairs"
        return steered_pair(scene, framing, grid.steer_deg, read_steered)
    if needle:
        return needle_frame(rng, scene, framing)
    return empty_frame(rng, scene, framing)


def _recorded_share(grid: BeamGrid) -> float:
    """Of scenes, whose tissue is a background when there are plenty."""
    if grid.steer_deg:
        return 0.3
    return 0.55 if grid.probe.is_convex else 0.7


def _recorded_scene(rng: Rng, background: Background) -> Scene:
    crop = background.crop(rng, _FRAME_GRID.shape, whole=True)
    outline = crop.of(background.outline())
    convex = outline.mean() < _FAN_FILL
    return Scene(
        probe=_FRAME_GRID.probe,
        imaging=random_imaging(rng, convex),
        tissue=Tissue(crop.at(), recorded=True, clip=crop if crop.moves else None, outline=outline),
        echo=random_echo(rng, convex, steered=False),
        seed=random_seed(rng),
    )


def _with_needle(rng: Rng, scene: Scene, framing: Framing) -> Example | None:
    """One try in a recorded frame. None if the needle misses the ultrasound, or is too faint."""
    assert scene.tissue.outline is not None
    needle = within(random_needle(rng, _FRAME_GRID), _FRAME_GRID, scene.tissue.outline)
    if needle is None:
        return None
    if chance(rng, _AT_WALL_SHARE):
        needle = at_bright_wall(needle, _FRAME_GRID, scene.tissue.brightness)
    framing = replace(framing, needle=needle)
    return needle_frame(rng, scene, framing) if framing.can_be_labelled else None
