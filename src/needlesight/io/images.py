"""Still images and multi-page TIFF."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording, check_size
from needlesight.io.depth import GreyScale

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_DAMAGE = (OSError, SyntaxError, TypeError, ValueError, UserWarning)


def open_image(path: Path, to_grey: GreyScale | None = None) -> Recording:
    """Pixels as stored, with no turn for EXIF."""
    return Recording(
        _pages(path, to_grey or GreyScale()), None if path.suffix.lower().startswith(".tif") else 1, (path,)
    )


def _pages(path: Path, to_grey: GreyScale) -> Iterator[Frame]:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a readable image") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} claims far more pixels than the limit of 8192 a side") from error
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read: it is cut short, damaged or not yours to open") from error
    with image:
        # A JPEG's further pictures are previews, not frames.
        for page in range(1) if image.format == "MPO" else count():
            try:
                with warnings.catch_warnings(action="ignore"):
                    warnings.filterwarnings("error", "Truncated|Corrupt" if page else "$^")
                    image.seek(page)
                    check_size(*image.size, path)
                    plain = image.mode in ("L", "F") or image.mode.startswith("I")
                    pixels = np.asarray(image if plain else image.convert("RGB"))
            except EOFError:
                return
            except InputError:
                raise
            except _DAMAGE as error:
                raise InputError(f"{path} is damaged or cut short; export it again") from error
            yield Frame(to_grey(pixels))


def write_animation(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    """WebP, which plays by itself in a page."""
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=round(1000 / rate), quality=45, method=2)


def write_image(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(path, compress_level=3)
