"""Labelled clips and backgrounds in; a model, its curves and a before-and-after table out."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import cast

from needlesight.core.errors import InputError
from needlesight.core.needle import Edge
from needlesight.core.staging import staged_file
from needlesight.io.labels.clip import Clip
from needlesight.io.labels.finding import find_clips
from needlesight.io.run_record import RunRecord, digest, file_states
from needlesight.learn.checkpoint import History, read_history
from needlesight.learn.data import Lessons
from needlesight.learn.own_recipe import OwnRecipe
from needlesight.learn.paper_recipe import PaperRecipe, PaperSettings
from needlesight.learn.recipe import Recipe
from needlesight.learn.training import Budget, Run, train
from needlesight.planar.detector import Detector
from needlesight.report import training as report
from needlesight.report.page import Section, write_page
from needlesight.sim.examples import Scenes
from needlesight.workflows.backgrounds import background_files, load_backgrounds
from needlesight.workflows.lessons import examples_of, simulated_trial, split
from needlesight.workflows.measure import measure_clips

TRIAL_FRAMES = 600
_Say = Callable[[str], object]


@dataclass(frozen=True)
class TrainSettings:
    clips: Sequence[Path] = ()
    validate: Sequence[Path] = ()
    labels: Path | None = None
    about: dict[str, object] = field(default_factory=dict)  # overrides clip.json
    backgrounds: Path | None = None
    model: Path | None = None
    from_scratch: bool = False
    paper: PaperSettings | None = None
    pairs: bool = False
    rate: float | None = None

    @property
    def fresh(self) -> bool:
        return self.from_scratch or self.paper is not None

    @property
    def scenes(self) -> Scenes:
        if self.paper and not self.paper.steering:
            return "normal frames of pairs"
        return "pairs" if self.paper or self.pairs else "mixed"

    @property
    def probe(self) -> Edge | None:
        return cast("Edge | None", self.about.get("probe"))

    def recipe(self, start: Path, steps: int | None) -> Recipe:
        rate = self.rate or (1 if self.fresh else 0.1)
        return PaperRecipe(self.paper, steps, rate) if self.paper else OwnRecipe(None if self.fresh else start, rate)


def usual_processes() -> int:
    """They are forked, which is safe only on Linux. Past four, each one's share of a batch is too small to gain by."""
    return min(len(os.sched_getaffinity(0)), 4) if sys.platform == "linux" else 1


def train_model(out: Path, settings: TrainSettings, budget: Budget, say: _Say) -> None:
    saved, page = out.with_suffix(".checkpoint.npz"), out.with_suffix(".training.html")
    if out.is_dir() or (out.exists() and not saved.exists()):
        raise InputError(f"{out} exists; choose another --out, and give this one as --model to go on from it")
    start = Detector(settings.model, 1)
    training, held_out = _clips(settings, budget.seed)
    inputs = [file for clip in training for file in clip.files]
    inputs += (
        [file for files in background_files(settings.backgrounds) for file in files] if settings.backgrounds else []
    )
    choices = replace(settings, clips=(), validate=(), labels=None, backgrounds=None, model=None)
    job = digest((file_states(inputs), choices, start.name, budget.seed, settings.paper and budget.steps))
    history = read_history(saved) if saved.exists() else History(job)
    if history.job != job:
        raise InputError(f"{saved} is from a run with other data or settings; remove it, or choose another --out")
    lessons = _lessons(settings, training, held_out, say)

    def write(history: History, *verdict: Section) -> None:
        facts: list[tuple[str, object]] = [
            ("Frames", f"{history.frames:,}"),
            ("Minutes", f"{history.seconds / 60:.1f}"),
        ]
        facts += [("Trained on", ", ".join(c.name for c in training) or "simulation")]
        facts += [("Held out", ", ".join(c.name for c in held_out))] if held_out else []
        given: dict[str, object] = {
            "seed": budget.seed,
            "scenes": settings.scenes,
            "rate": settings.rate,
            "recipe": settings.paper,
        }
        record = RunRecord("", given, {}, None if settings.fresh else start.name)
        with staged_file(page) as temporary:
            write_page(temporary, out.name, facts, [*verdict, report.curves(history.losses)], record.made_with())

    def tell(history: History, progress: float) -> None:
        losses = ", ".join(f"{name} {fmean(v for _, v in points[-3:]):.3f}" for name, points in history.losses.items())
        say(f"{progress:4.0%}  {history.seconds / 60:.1f} min, {history.frames:,} frames: {losses}")
        write(history)

    say(f"Going on from {history.frames:,} frames." if history.steps else f"Training. The curves grow in {page}")
    train(lambda: settings.recipe(start.path, budget.steps), lessons, budget, Run(saved, out, history, tell))
    verdict = _before_and_after(settings, training, held_out, start.path, out)
    write(read_history(saved), verdict)
    saved.unlink()
    say(f"\n{verdict.as_text()}\nWrote {out}, for --model. Open {page}")


def _clips(settings: TrainSettings, seed: int) -> tuple[list[Clip], list[Clip]]:
    clips = find_clips(settings.clips, settings.labels, settings.about)
    if not settings.validate:
        return split(clips, seed)
    held_out = find_clips(settings.validate, None, settings.about)
    training = [clip for clip in clips if not any(clip.source.samefile(held.source) for held in held_out)]
    if clips and not training:
        raise InputError("every clip is held out by --validate, which leaves none to train on")
    return training, held_out


def _lessons(settings: TrainSettings, training: list[Clip], held_out: list[Clip], say: _Say) -> Lessons:
    """Held-out labels are read too, so that a bad one is found before the training and not after."""
    examples = [examples_of(clip) for clip in (*training, *held_out)]
    for n, (clip, own) in enumerate(zip((*training, *held_out), examples, strict=True)):
        needles = sum(example.needle is not None for example in own)
        use = "Training on" if n < len(training) else "Holding out"
        say(f"{use} {clip.name}: {needles} frames with a needle, {len(own) - needles} without")
    examples = examples[: len(training)]
    tissue = load_backgrounds(settings.backgrounds, "training", settings.probe)
    for own in examples:  # the user's empty frames are also tissue to draw needles into
        tissue.add([example.image for example in own if example.needle is None and example.steer_deg is None])
    return Lessons(tissue, settings.scenes, examples)


def _before_and_after(
    settings: TrainSettings, training: list[Clip], held_out: list[Clip], old: Path, new: Path
) -> Section:
    named = {report.HELD_OUT: held_out, report.TRAINED_ON: training}
    sets = {name: (measure_clips(clips, old), measure_clips(clips, new)) for name, clips in named.items() if clips}
    tissue = load_backgrounds(settings.backgrounds, "held-out", settings.probe)
    before, after = simulated_trial(tissue, settings.scenes, (old, new), TRIAL_FRAMES)
    return report.before_and_after(
        sets | {report.SIMULATED: (before, after)}, old.name if settings.model else "shipped"
    )
