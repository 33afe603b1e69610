"""Backgrounds in, a model out."""

from collections.abc import Callable
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.learn.training import Schedule, train
from needlesight.planar.detector import Detector
from needlesight.workflows.backgrounds import load_backgrounds


def train_model(
    out: Path,
    backgrounds: Path | None,
    schedule: Schedule,
    from_scratch: bool,
    model: Path | None,
    say: Callable[[str], object],
) -> None:
    if out.exists():
        raise InputError(f"{out} exists; choose another --out, and give this one as --model to go on from it")
    start = None if from_scratch else Detector(model).path
    tissue = load_backgrounds(backgrounds, "training")
    train(tissue, out, schedule, start, lambda frames, loss: say(f"{frames} frames, loss {loss:.3f}, saved {out}"))
