"""Labelled clips and backgrounds in; a model, its curves and a before-and-after table out."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.needle import Edge
from needlesight.core.staging import Say, staged_file
from needlesight.io.labels.clip import Clip
from needlesight.io.labels.finding import find_clips
from needlesight.io.run_record import digest, file_states, made_with
from needlesight.learn import export
from needlesight.learn.checkpoint import History, read_history
from needlesight.learn.data import TrainingData
from needlesight.learn.own_recipe import OwnRecipe
from needlesight.learn.paper_recipe import PaperRecipe, PaperSettings
from needlesight.learn.recipe import Recipe
from needlesight.learn.training import Budget, Run, train
from needlesight.planar.detectors import detector_for
from needlesight.planar.model_file import ModelFile
from needlesight.report import training as report
from needlesight.report.page import Section, write_page
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.example import Example
from needlesight.sim.examples import Scenes, random_example
from needlesight.workflows.backgrounds import background_files, load_backgrounds
from needlesight.workflows.measure import measure_clips, measure_examples
from needlesight.workflows.training_clips import examples_of, split

logger = logging.getLogger(__name__)

TRIAL_FRAMES = 600  # simulated ones, on which the old model and the new are compared
_TRIAL_SEED = 2**40  # no run's own
_ADAPTING_RATE = 0.1  # of the full learning rate
_LOSS_POINTS = 3  # the latest ones, whose mean is printed


@dataclass(frozen=True)
class TrainSettings:
    """What a model learns from, and where it starts.

    Attributes:
        validate: the clips to hold out. By default, a fifth of `clips`.
        about: takes the place of entries in each clip's `clip.json`.
        model: the start, in place of the shipped one.
        retrain: train on freely, without holding to the start.
        paper: the paper's recipe, in place of ours.
        pairs: simulate only steered frames.
        rate: a factor on the recipe's learning rate.
    """

    clips: Sequence[Path] = ()
    validate: Sequence[Path] = ()
    labels: Path | None = None
    about: dict[str, object] = field(default_factory=dict)
    backgrounds: Path | None = None
    model: Path | None = None
    from_scratch: bool = False
    retrain: bool = False
    paper: PaperSettings | None = None
    pairs: bool = False
    rate: float | None = None

    @property
    def fresh(self) -> bool:
        """Whether nothing is taken from an earlier model."""
        return self.from_scratch or self.paper is not None

    @property
    def scenes(self) -> Scenes:
        if self.paper and not self.paper.steering:
            return "normal frames of pairs"
        return "pairs" if self.paper or self.pairs else "mixed"

    @property
    def probe(self) -> Edge | None:
        return cast("Edge | None", self.about.get("probe"))

    def recipe(self, start: Path, steps: int | None, backgrounds: int) -> Recipe:
        adapt = not (self.fresh or self.retrain)
        rate = self.rate or (_ADAPTING_RATE if adapt else 1)
        if self.paper:
            return PaperRecipe(self.paper, steps, rate)
        return OwnRecipe(None if self.fresh else start, rate, adapt, backgrounds)


def train_model(out: Path, settings: TrainSettings, budget: Budget, say: Say) -> None:
    """Train, or go on from the checkpoint beside `out`, and then compare with the start."""
    checkpoint = out.with_suffix(".checkpoint.npz")
    page = out.with_suffix(".training.html")
    _check_outputs(out, checkpoint, page)
    start = ModelFile(settings.model, 1)
    detector_for(start)  # refuses what is no model of ours
    if not settings.fresh:
        export.load(start.path)  # refuses, before any data is read, what cannot be trained further
    training, held_out = _clips(settings, budget.seed)
    held_out_files = [file for clip in held_out for file in clip.open().files]
    inputs = _inputs(settings, training, held_out_files)
    job = digest((inputs, start.name, budget.seed, budget.steps if settings.paper else None))
    history = read_history(checkpoint) if checkpoint.exists() else History(job)
    if history.job != job:
        raise InputError(
            f"{checkpoint} is from a run with other data or settings; "
            "remove it, or choose another --out"
        )
    # What is held out is read now too, so that a bad file is found before the training.
    data = _training_data(settings, training, held_out, held_out_files, say)
    unseen = load_backgrounds(settings.backgrounds, "held-out", settings.probe, held_out_files)
    trial = _trial_frames(unseen, settings.scenes)
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"{out.parent} cannot be written to")
    logger.debug("Starting from %s, with %d backgrounds", start.name, len(data.backgrounds))

    def write_report(history: History, *tables: Section) -> None:
        given: dict[str, object] = {
            "seed": budget.seed,
            "scenes": settings.scenes,
            "rate": settings.rate,
            "recipe": settings.paper,
        }
        footer = made_with(given, None if settings.fresh else start.name)
        facts = _facts(history, training, held_out)
        sections = [*tables, report.curves(history.losses)]
        with staged_file(page) as temporary:
            write_page(temporary, out.name, facts, sections, footer, about=report.ABOUT)

    def on_checkpoint(history: History, progress: float) -> None:
        say(_progress_line(history, progress))
        write_report(history)

    if history.steps:
        say(f"Going on from {history.frames:,} frames.")
    else:
        say(f"Training. The curves grow in {page}")
    new_recipe = partial(settings.recipe, start.path, budget.steps, len(data.backgrounds))
    train(new_recipe, data, budget, Run(checkpoint, out, history, on_checkpoint))

    models = start.path, out
    scores = {
        name: [measure_clips(clips, model) for model in models]
        for name, clips in ((report.HELD_OUT, held_out), (report.TRAINED_ON, training))
        if clips
    }
    scores[report.SIMULATED] = measure_examples(trial, models)
    comparison = report.before_and_after(scores, start.path.name if settings.model else "shipped")
    write_report(read_history(checkpoint), comparison)
    checkpoint.unlink()
    say(f"\n{comparison.as_text()}\nWrote {out}, for --model. Open {page}")


def _check_outputs(out: Path, checkpoint: Path, page: Path) -> None:
    """Only a run that goes on from its checkpoint may replace files."""
    if out.is_dir() or (out.exists() and not checkpoint.exists()):
        raise InputError(
            f"{out} exists; choose another --out, and give this one as --model to go on from it"
        )
    if page.exists() and not checkpoint.exists():
        raise InputError(f"{page} exists; choose another --out")


def _facts(
    history: History, training: list[Clip], held_out: list[Clip]
) -> list[tuple[str, object]]:
    facts: list[tuple[str, object]] = [
        ("Frames", f"{history.frames:,}"),
        ("Minutes", f"{history.seconds / 60:.1f}"),
        ("Trained on", ", ".join(clip.name for clip in training) or "simulation"),
    ]
    if held_out:
        facts.append(("Held out", ", ".join(clip.name for clip in held_out)))
    return facts


def _progress_line(history: History, progress: float) -> str:
    losses = ", ".join(
        f"{name} {fmean(loss for _, loss in points[-_LOSS_POINTS:]):.3f}"
        for name, points in history.losses.items()
    )
    return f"{progress:4.0%}  {history.seconds / 60:.1f} min, {history.frames:,} frames: {losses}"


def _clips(settings: TrainSettings, seed: int) -> tuple[list[Clip], list[Clip]]:
    clips = find_clips(settings.clips, settings.labels, settings.about)
    if not settings.validate:
        return split(clips, seed)
    held_out = find_clips(settings.validate, None, settings.about)

    def is_held_out(clip: Clip) -> bool:
        return any(clip.source.samefile(held.source) for held in held_out)

    training = [clip for clip in clips if not is_held_out(clip)]
    if clips and not training:
        raise InputError("every clip is held out by --validate, which leaves none to train on")
    return training, held_out


def _training_data(
    settings: TrainSettings,
    training: list[Clip],
    held_out: list[Clip],
    held_out_files: list[Path],
    say: Say,
) -> TrainingData:
    def read(clip: Clip, use: str) -> list[Example]:
        examples = examples_of(clip, steering=settings.scenes != "normal frames of pairs")
        needles = sum(example.needle is not None for example in examples)
        say(f"{use} {clip.name}: {needles} frames with a needle, {len(examples) - needles} without")
        return examples

    examples_by_clip = [read(clip, "Training on") for clip in training]
    for clip in held_out:
        read(clip, "Holding out")
    tissue = load_backgrounds(settings.backgrounds, "training", settings.probe, held_out_files)
    for examples in examples_by_clip:
        # If all the real tissue that it saw had a needle in it, the network would confuse the two.
        cleared = (example.without_needle() for example in examples)
        empty = [example for example in cleared if example and example.steer_deg is None]
        tissue.add([example.image for example in empty])
        lacking = len(examples) // 2 - sum(example.needle is None for example in examples)
        if lacking > 0:
            examples += empty[:: max(len(empty) // lacking, 1)]
    return TrainingData(tissue, settings.scenes, examples_by_clip)


def _inputs(settings: TrainSettings, training: list[Clip], held_out_files: list[Path]) -> object:
    """All that must be as it was for a run to go on, wherever the files now are."""
    files = [file for clip in training for file in (*clip.open().files, *clip.labels)]
    if settings.backgrounds:
        for group in background_files(settings.backgrounds, "training", held_out_files):
            files += group
    choices = replace(settings, clips=(), validate=(), labels=None, backgrounds=None, model=None)
    return file_states(files), [clip.about for clip in training], choices


def _trial_frames(backgrounds: Backgrounds, scenes: Scenes) -> list[Example]:
    rng = np.random.default_rng(_TRIAL_SEED)
    fresh = (random_example(rng, backgrounds, scenes) for _ in count())
    scorable = (example for example in fresh if example.tip_in_view or not example.needle)
    return list(islice(scorable, TRIAL_FRAMES))
