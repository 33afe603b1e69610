"""`needlesight train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from needlesight.cli.options import BackgroundsFolder, Seed
from needlesight.core.errors import InputError


def train(
    out: Annotated[Path, Option(metavar="MODEL.onnx", help="The model to write; it is saved every minute.")],
    backgrounds: BackgroundsFolder = None,
    minutes: Annotated[float, Option(min=0.01, help="How long to train.")] = 10,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from random weights.")] = False,
    model: Annotated[Path | None, Option(metavar="FILE", help="Start from this model, not the shipped one.")] = None,
    rate: Annotated[
        float | None, Option(min=0, help="Relative learning rate. Default: 1 from scratch, else 0.2.")
    ] = None,
    processes: Annotated[int, Option(min=1, max=8, help="CPU cores to train on. Over 1 needs Linux.")] = 1,
    seed: Seed = 0,
) -> None:
    """Train the 2D network on simulated needles."""
    if not all(map(find_spec, ("torch", "lightning", "onnxscript"))):
        raise InputError('training needs the train extra: run pip install ".[train]" in the needlesight folder')
    if from_scratch and model:
        raise InputError("give --from-scratch or --model, not both")
    from needlesight.learn.training import Schedule
    from needlesight.workflows.train import train_model

    schedule = Schedule(minutes, rate or (1 if from_scratch else 0.2), seed, processes)
    train_model(out, backgrounds, schedule, from_scratch, model, typer.echo)
