"""The one exception that stands for bad input."""


class InputError(ValueError):
    """A file or an argument that cannot be used. The message is one line, written for the user."""
