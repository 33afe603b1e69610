"""Outputs that appear whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from needlesight.core.errors import InputError

SCRATCH_PREFIX = ".needlesight-"


@contextlib.contextmanager
def staged_folder(out: Path, inputs: Sequence[Path] = (), names: Sequence[str] = ()) -> Iterator[Path]:
    """A scratch folder whose entries move into `out` if the block ends well.

    `names` are all the files that this kind of job writes. None may be an input, and any that this run did not
    write is removed, so that a folder never mixes two runs.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give a folder for the results")
    for target in (out / name for name in names):
        if target.is_dir():
            raise InputError(f"{target} is a folder, in the way of a result; choose another --out")
        if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
            raise InputError(f"{target} is an input, and the results would replace it; choose another --out")
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=out) as scratch:
            yield Path(scratch)
            written = {entry.name for entry in Path(scratch).iterdir()}
            for name in set(names) - written:
                (out / name).unlink(missing_ok=True)
            # A run's record goes in last, so that it never vouches for files that are not there yet.
            for name in sorted(written, key=lambda name: name == "run.json"):
                Path(scratch, name).replace(out / name)
    finally:
        for folder in made:
            with contextlib.suppress(OSError):
                folder.rmdir()  # only an empty one goes


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    with staged_folder(path.parent, names=[path.name]) as scratch:
        yield scratch / path.name
