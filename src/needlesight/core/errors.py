"""The one exception that stands for bad input."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """A file or an argument that cannot be used. The message is one line, written for the user."""


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts the place in front of any complaint from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def printable(text: str) -> str:
    """For one line of a terminal, whatever a file's or a device's name holds."""
    return "".join(c if c.isprintable() else " " for c in text)


def describe(error: InputError | OSError) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
