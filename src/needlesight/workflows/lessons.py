"""From the user's clips to what a network learns from, and to what it is then tried on."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from needlesight.core import model
from needlesight.core.errors import InputError, naming
from needlesight.core.frame import Frame
from needlesight.core.mapping import beams_to_normal
from needlesight.io.labels.clip import Clip
from needlesight.metrics.planar import Outcome
from needlesight.planar.locator import Locator
from needlesight.report.digest import Digest
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.examples import Example, Scenes, random_example
from needlesight.workflows.measure import locator_for

FRAMES_A_CLIP = 2000
_TRIAL_SEED = 2**40  # no run's own


def split(clips: Sequence[Clip], seed: int) -> tuple[list[Clip], list[Clip]]:
    """Those to train on, and a fifth that is held out. Whole recordings, since their frames are alike."""
    by_name = sorted(clips, key=lambda clip: clip.name)
    held = np.random.default_rng(seed).permutation(len(clips))[: math.ceil(len(clips) / 5) if len(clips) > 1 else 0]
    return [clip for n, clip in enumerate(by_name) if n not in held], [by_name[n] for n in sorted(held)]


def examples_of(clip: Clip) -> list[Example]:
    """The labelled frames just as the locator will show them to the network."""
    locator, kept = locator_for(clip, None, 1), Digest[Example](FRAMES_A_CLIP)
    for step in clip.steps():
        with naming(f"{clip.name}, frame {step.index}"):
            sight = locator.sight(step.frame)
            if not (step.labelled and step.frame.valid):
                continue
            needle = step.needle and sight.to_normal.inverse.needle(step.needle)
            if needle and not all(-8 < at < model.SIZE + 8 for at in needle.tip):
                if step.frame.steered is not None:  # beyond the tilted beams, so there is nothing to learn
                    continue
                raise InputError("the labelled tip is outside the ultrasound image that was found; give --region")
        kept.add(Example(sight.image, needle, sight.from_left, sight.steer_deg))
    if not kept.items:
        raise InputError(f"{clip.name} has no labelled frame that can be learnt from")
    return kept.items


def simulated_trial(
    backgrounds: Backgrounds, scenes: Scenes, models: Sequence[Path], frames: int
) -> list[list[Outcome]]:
    """Each model on the same fresh frames."""
    locators = [
        Locator(stills=True, region=(0, 0, model.SIZE, model.SIZE), steered_layout="beams", model=m) for m in models
    ]
    rng, outcomes = np.random.default_rng(_TRIAL_SEED), [list[Outcome]() for _ in models]
    while (index := len(outcomes[0])) < frames:
        example = random_example(rng, backgrounds, scenes)
        if example.needle and not example.tip_in_view:
            continue
        frame = Frame(example.image, None, None if example.steer_deg is None else example.image, example.steer_deg)
        truth = example.needle and beams_to_normal(example.steer_deg or 0).needle(example.needle)
        for locator, own in zip(locators, outcomes, strict=True):
            own.append(Outcome("simulated", index, truth, locator.update(frame).needle, (model.SIZE, model.SIZE)))
    return outcomes
