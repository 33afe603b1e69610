"""What the commands say."""

from collections.abc import Mapping
from pathlib import Path

import typer

from needlesight.core.errors import printable


def complain(problem: str) -> None:
    typer.echo("needlesight: " + printable(problem), err=True)


def summarise(counts: Mapping[str, int], unit: str, page: Path) -> None:
    states = ", ".join(f"{n} {'with no needle' if state == 'none' else state}" for state, n in counts.items() if n)
    total = sum(counts.values())
    typer.echo(f"{total} {unit.removesuffix('s' * (total == 1))}: {states}. Open {typer.format_filename(page)}")
