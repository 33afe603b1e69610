"""What the commands say."""

from collections.abc import Mapping
from pathlib import Path

import typer


def complain(error: Exception) -> None:
    """One line, whatever a file's name holds."""
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    typer.echo("needlesight: " + "".join(c if c.isprintable() else " " for c in text), err=True)


def summarise(counts: Mapping[str, int], unit: str, out: Path) -> None:
    states = ", ".join(f"{count} {'no needle' if state == 'none' else state}" for state, count in counts.items())
    typer.echo(f"{sum(counts.values())} {unit}: {states}. Report: {typer.format_filename(out / 'report.html')}")
