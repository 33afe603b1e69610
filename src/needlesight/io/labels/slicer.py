"""Lines drawn in 3D Slicer on a recording that was loaded as a volume, a frame to a slice."""

from pathlib import Path

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.needle import Point
from needlesight.io.labels.marks import Mark, line_mark
from needlesight.io.markups import read_lines


def read_slicer(path: Path, spacing_mm: Point) -> list[Mark]:
    marks = []
    for number, line in enumerate(read_lines(path), 1):
        place, slices = f"{path}, line {number}", line.ends_mm[:, 2]
        frame = round(slices[0])
        if np.abs(slices - frame).max() > 0.3 or frame < 0:
            raise InputError(
                f"{place}: it runs from z = {slices[0]:g} to {slices[1]:g}, which is no frame; in Slicer, the volume "
                "needs its origin at 0 and slices 1 mm apart"
            )
        points = [(x, y) for x, y in (line.ends_mm[:, :2] / spacing_mm).tolist()]
        marks.append(line_mark(frame, place, zip(line.names, points, strict=True)))
    return marks
