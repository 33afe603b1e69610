"""Opening whatever the user points at as frames."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording
from needlesight.io.images import images_in, is_image, read_image
from needlesight.io.needle_csv import read_steers


def open_recording(path: str | Path) -> Recording:
    """A video, an image, or a folder of images in natural order."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty")
    if path.is_dir() or is_image(path):
        files = images_in(path) if path.is_dir() else [path]
        return Recording((Frame(read_image(file)) for file in files), len(files), tuple(files))
    from needlesight.io.video import open_video  # slow to import, and stills do without it

    return open_video(path)


def open_pairs(normal: Path, steered: Path, steer: float | Path) -> Recording:
    """Two recordings frame by frame, with one steer for all or a table of them."""
    first, second = open_recording(normal), open_recording(steered)
    steers = read_steers(steer) if isinstance(steer, Path) else {}

    def pairs() -> Iterator[Frame]:
        for index, (one, other) in enumerate(zip_longest(first, second)):
            if one is None or other is None:
                short, long = (normal, steered) if one is None else (steered, normal)
                raise InputError(f"{short} ends after {index} frames but {long} has more; pairs need as many of each")
            if isinstance(steer, Path) and index not in steers:
                raise InputError(f"{steer} has no steer for frame {index}; frames count from 0")
            yield Frame(one.pixels, one.time_s, other.pixels, steers[index] if isinstance(steer, Path) else steer)

    return Recording(
        pairs(), first.length, (*first.files, *second.files, *([steer] if isinstance(steer, Path) else []))
    )
