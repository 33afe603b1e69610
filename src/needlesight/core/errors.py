"""The one exception that stands for bad input."""


class InputError(ValueError):
    """A file or an argument that cannot be used. The message is one line, written for the user."""


def describe(error: InputError | OSError) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
