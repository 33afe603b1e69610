"""`run.json`: what made a folder's results, and whether they are whole."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

NAME = "run.json"
VERSION = version("needlesight")


@dataclass(frozen=True)
class RunRecord:
    """Paths can name patients, so of the input only its last name is kept, with digests to know it by."""

    input: str
    settings: dict[str, object]
    counts: dict[str, int]
    model: str | None = None  # its name and the start of its SHA-256
    stopped: str | None = None  # why the results are partial
    reference: str | None = None
    input_digest: str = ""
    job_digest: str = ""
    version: str = VERSION

    def made_with(self) -> str:
        return made_with(self.settings, self.model)

    def write(self, folder: Path) -> None:
        entries = {"format": 1, "partial": self.stopped is not None, **asdict(self)}
        (folder / NAME).write_text(json.dumps(entries, indent=1) + "\n")


def made_with(settings: dict[str, object], model: str | None) -> str:
    """A page's footer."""
    given = (
        ", ".join(f"{name} {value}" for name, value in settings.items() if value not in (None, False)) or "the defaults"
    )
    return f"needlesight {VERSION}" + (f", model {model}" if model else "") + f". Settings: {given}."


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def file_states(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Enough to tell that a file, or a folder's file, has changed."""
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


def holds_results(folder: Path) -> bool:
    return read_run(folder) is not None and (folder / "report.html").exists()


def read_run(folder: Path) -> RunRecord | None:
    try:
        entries = json.loads((folder / NAME).read_bytes())
        return RunRecord(**{name: entries[name] for name in RunRecord.__dataclass_fields__})
    except (OSError, ValueError, KeyError, TypeError):
        return None
