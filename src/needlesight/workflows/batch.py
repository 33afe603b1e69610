"""Many recordings in one run: their folders, what is already done, and the index."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.staging import staged_file
from needlesight.io.run_record import RunRecord, made_with, read_run
from needlesight.io.table import as_text, write_table
from needlesight.report.index import Entry, write_index
from needlesight.workflows.locate import LocateSettings, finished, input_digest, without_folders
from needlesight.workflows.progress import counted, progress_bar
from needlesight.workflows.results import KINDS
from needlesight.workflows.workers import Job, clear_scratch, on_cluster, on_cores


def locate_many(
    sources: Sequence[Path],
    out: Path,
    settings: LocateSettings,
    on_problem: Callable[[str], object],
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Counter[str]:
    """Each recording gets a folder, and `index.html` sums them up. Returns how many ended in each way."""
    model_name = settings.locator(1).model_name  # a bad setting is refused once, before any job starts
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give a folder for the results")
    folders = _folders(sources, out)
    # Enough of each path to tell the inputs apart, and no more.
    common = os.path.commonpath([source.parent for source in folders])
    names = {source: os.path.relpath(source, common) for source in folders}
    entries: dict[Path, Entry] = {}
    jobs = []
    for source, folder in folders.items():
        if os.access(source, os.R_OK) and (record := finished(source, folder, settings, model_name)):
            entries[source] = Entry(names[source], "already done", folder.name, record.counts)
        else:
            jobs.append(Job(source, folder, settings, threads or 1))
    outcomes = on_cluster(jobs, scheduler) if scheduler else on_cores(jobs, workers)
    with progress_bar() as bar, contextlib.closing(outcomes):
        for job, outcome in counted(bar, outcomes, "Recordings", len(jobs)):
            problem = outcome if isinstance(outcome, str) else outcome.stopped
            if problem:
                on_problem(problem)
            note = without_folders(problem or "", (job.source, *settings.files))
            if isinstance(outcome, str):
                clear_scratch(job.out)
                entries[job.source] = Entry(names[job.source], "failed", note=note)
            else:
                entries[job.source] = Entry(
                    names[job.source], "partial" if problem else "done", job.out.name, outcome.counts, note
                )
    with staged_file(out / "index.html") as index:
        write_index(
            index,
            [entries[source] for source in folders],
            made_with(settings.recorded(), model_name),
        )
    with staged_file(out / "index.csv") as table:
        write_table(table, ("recording", "status", "folder", *KINDS, "note"), (_row(entries[each]) for each in folders))
    return Counter(entry.status for entry in entries.values())


def _row(entry: Entry) -> list[object]:
    counts = map(entry.counts.get, KINDS)
    return [as_text(entry.name), entry.status, as_text(entry.folder or ""), *counts, as_text(entry.note)]


def locate_on_cluster(
    source: Path, out: Path, settings: LocateSettings, scheduler: str, threads: int | None
) -> RunRecord:
    ((_, outcome),) = on_cluster([Job(source, out, settings, threads or 1)], scheduler)
    if isinstance(outcome, str):
        raise InputError(outcome)
    return outcome


def _folders(sources: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Named after their inputs. A name that is shared, now or with earlier results, gets its input's digest too."""
    unique = {input_digest(source): source.absolute() for source in sources}
    stems = {
        key: (path.resolve().name if path.is_dir() else path.stem.removesuffix(".igs")) for key, path in unique.items()
    }
    uses = Counter(stem.casefold() for stem in (*stems.values(), "", "index.html", "index.csv"))
    folders = {}
    for key, source in unique.items():
        plain, marked = out / stems[key], out / f"{stems[key]}-{key[:8]}"
        earlier = read_run(plain)
        mine = earlier.input_digest == key if earlier else uses[stems[key].casefold()] == 1 and not plain.is_file()
        folders[source] = plain if mine and not marked.exists() else marked
    return folders
