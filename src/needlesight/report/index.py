"""The page that sums up a run over many recordings."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from needlesight.report.page import write_page


@dataclass(frozen=True)
class Entry:
    name: str
    status: str
    folder: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    note: str = ""


def write_index(path: Path, entries: list[Entry], made_with: str) -> None:
    facts: list[tuple[str, object]] = [
        (status.capitalize(), n) for status, n in Counter(e.status for e in entries).items()
    ]
    write_page(path, f"{len(entries)} recordings", facts, [], made_with, entries=entries)
