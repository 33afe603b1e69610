"""What a folder holds, in the order that people expect."""

from pathlib import Path

from natsort import natsorted, ns


def files_in(folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """In natural order, 2 before 10, without hidden files such as the `._` copies that macOS leaves."""
    found = (p for p in folder.iterdir() if p.name.lower().endswith(suffixes) and p.name[0] != "." and p.is_file())
    return natsorted(sorted(found), key=lambda path: path.name, alg=ns.IGNORECASE)


def folders_in(folder: Path) -> list[Path]:
    """Without hidden ones, and without links that lead back up."""
    above = (folder.resolve(), *folder.resolve().parents)
    return [p for p in sorted(folder.iterdir()) if p.is_dir() and p.name[0] != "." and p.resolve() not in above]
