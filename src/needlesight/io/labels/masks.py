"""Mask images, one for each labelled frame."""

import re
from pathlib import Path

import numpy as np

from needlesight.core.errors import InputError
from needlesight.io.folders import files_in
from needlesight.io.images import SUFFIXES, read_image
from needlesight.io.labels.marks import Mark, outline_mark

_AFFIX = re.compile(r"^(mask|label|seg)[-_ ]|[-_. ](mask|label|seg)$", re.IGNORECASE)


def read_masks(folder: Path) -> list[Mark]:
    return [_mark(path) for path in files_in(folder, SUFFIXES)]


def _mark(path: Path) -> Mark:
    mask, name = read_image(path), _AFFIX.sub("", path.stem) + path.suffix
    size = mask.shape[1], mask.shape[0]
    # Half the peak serves for 0/1, for 0/255 and for a JPEG's ringing.
    points = np.argwhere(mask > mask.max() / 2)[:, ::-1]
    if len(points) > mask.size / 2:
        raise InputError(f"{path} is mostly lit; a mask is black but for the needle")
    return outline_mark(name, str(path), points, size) if len(points) else Mark(name, str(path), size=size)
