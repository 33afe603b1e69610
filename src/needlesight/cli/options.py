"""Options that several commands share, and the parsing of typed lists."""

from pathlib import Path
from typing import Annotated

import typer

from needlesight.core.errors import InputError

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same simulation.")]
BackgroundsFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Needle-free images to draw into, in DIR or its subfolders.")
]


def numbers(option: str, text: str, form: str, counts: tuple[int, ...]) -> list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) not in counts:
        raise InputError(f"{option} takes {form}, with a point for decimals, got {text!r}")
    return values
