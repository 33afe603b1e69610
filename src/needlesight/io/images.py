"""Still images."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from needlesight.core.errors import InputError
from needlesight.core.frame import check_size, grey
from needlesight.io.folders import files_in

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def images_in(folder: Path) -> list[Path]:
    if not (paths := files_in(folder, SUFFIXES)):
        raise InputError(f"{folder} holds no images ({', '.join(SUFFIXES)})")
    return paths


def count_pages(path: Path) -> int:
    with _open(path) as image:
        return getattr(image, "n_frames", 1)


def read_image(path: Path) -> np.ndarray:
    """Grey uint8 pixels as stored, with no turn for EXIF."""
    if (pages := count_pages(path)) > 1:
        raise InputError(f"{path} holds {pages} frames; save them as separate images or as a video")
    with _open(path) as image:
        check_size(*image.size, path)
        try:
            pixels = np.asarray(
                image if image.mode.startswith(("L", "I", "F")) and image.mode != "LA" else image.convert("RGB")
            )
        except (OSError, SyntaxError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
    if pixels.dtype == np.uint8:
        return grey(pixels)
    # Deep images rarely fill their range: 12 bits in 16 would be nearly black.
    return cv2.convertScaleAbs(np.maximum(pixels.astype(np.float32), 0), alpha=255 / (float(pixels.max()) or 1))


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path)
    except (UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image") from error


def write_image(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(path, compress_level=3)
