"""NRRD volumes, and Slicer's sequences of them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import nrrd
import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.volume import Series, Volume, check_voxels
from needlesight.io.raw import RawArray, Stack

View = TypeVar("View")
_TO_LPS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}
_MM_PER_UNIT = {"m": 1000, "cm": 10, "um": 0.001}


def open_nrrd(path: Path) -> Series:
    return _read(path, _series)


def open_stack(path: Path) -> Stack:
    return _read(path, _stack)


def _read(path: Path, view: Callable[[Path, dict[str, Any], int], View]) -> View:
    try:
        with path.open("rb") as file:
            header = nrrd.read_header(file)
            return view(path, header, file.tell())
    except InputError:
        raise
    except (nrrd.NRRDError, StopIteration, ValueError, KeyError, IndexError):
        raise InputError(f"{path} is not a readable NRRD file") from None


def _stack(path: Path, header: dict[str, Any], header_end: int) -> Stack:
    sizes = [int(size) for size in header["sizes"]]
    colours = int(len(sizes) > 2 and sizes[0] in (1, 3, 4) and header.get("kinds", [""])[0] != "list")
    if len(sizes) - colours not in (2, 3):
        raise InputError(f"{path} is not a sequence of 2D frames; for volumes use needlesight track")
    shape = (*[1] * (len(sizes) - colours == 2), *sizes[::-1])
    steps = header.get("space directions", np.diag(header.get("spacings", np.ones(len(sizes)))))
    spacing = np.linalg.norm(np.asarray(steps, float)[colours:], axis=1).tolist()
    fields = {key: value for key, value in header.items() if isinstance(value, str)}
    return Stack(fields, shape, spacing, lambda: _data(path, header, header_end, shape))


def _series(path: Path, header: dict[str, Any], header_end: int) -> Series:
    sizes = [int(size) for size in header["sizes"]]
    if len(sizes) == 3 and any(key.startswith("Seq_Frame") for key in header):
        raise InputError(f"{path} is a PLUS sequence of 2D frames, not a volume")
    if len(sizes) not in (3, 4):
        raise InputError(f"{path} has {len(sizes)} axes; a volume has 3, and a sequence of volumes 4")
    if "space directions" not in header and "spacings" not in header:
        raise InputError(f"{path} gives no voxel size: it has neither space directions nor spacings")
    directions = np.asarray(header.get("space directions", np.diag(header.get("spacings", [1]))), float)
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    if set(kinds) - {"domain", "space", "list", "time", "vector", "none", "???"}:
        raise InputError(f"{path} holds colours or tensors ({' '.join(kinds)}), not grey volumes")
    unplaced = [
        n for n, kind in enumerate(kinds) if kind in ("list", "time", "vector") or np.isnan(directions[n]).any()
    ]
    time_axis = (unplaced or [3])[0] if len(sizes) == 4 else None
    spatial = [n for n in range(len(sizes)) if n != time_axis]
    check_voxels(tuple(sizes[n] for n in spatial), path)
    to_lps = np.array(_TO_LPS.get(header.get("space", "").lower().removesuffix("-time"), (1, 1, 1)))
    to_lps = to_lps * _MM_PER_UNIT.get(header.get("space units", [""])[0], 1)
    origin = np.asarray(header.get("space origin", np.zeros(4)), float)
    axes = (
        directions[spatial][:, :3] if "space directions" in header else directions[np.ix_(spatial, spatial)]
    ) * to_lps
    data = _data(path, header, header_end, tuple(sizes[::-1]))

    def read(index: int) -> Volume:
        voxels = data.map() if time_axis is None else np.moveaxis(data.map(), 3 - time_axis, 0)[index]
        return Volume(voxels, origin[:3] * to_lps, axes.T)

    if time_axis is None:
        return Series(read)
    times = None
    if f"axis {time_axis} index values" in header and header.get(f"axis {time_axis} index type") != "text":
        unit = header.get("units", [""] * 4)[time_axis]
        if header.get("labels", ["time"] * 4)[time_axis] != "frame":
            times = [
                float(text) / (1000 if unit == "ms" else 1) for text in header[f"axis {time_axis} index values"].split()
            ]
    elif "space directions" in header and directions.shape[1] == 4:
        times = list(origin[3] + directions[time_axis, 3] * np.arange(sizes[time_axis]))
    return Series(read, sizes[time_axis], times)


def _data(path: Path, header: dict[str, Any], header_end: int, shape: tuple[int, ...]) -> RawArray:
    if header["encoding"] not in ("raw", "gzip", "gz") or header.get("line skip"):
        raise InputError(f"{path} has the encoding {header['encoding']} or skips lines; save it as raw or gzip")
    detached, skip = header.get("data file", header.get("datafile")), header.get("byte skip", 0)
    offset = -1 if skip < 0 else skip + (0 if detached else header_end)
    dtype = nrrd.reader._determine_datatype(header)
    return RawArray(path.parent / detached if detached else path, offset, dtype, shape, header["encoding"] != "raw")


def write_nrrd(path: Path, volume: Volume) -> None:
    header = {"space": "left-posterior-superior", "space directions": volume.axes.T, "space origin": volume.origin}
    nrrd.write(str(path), volume.voxels, header | {"kinds": ["domain"] * 3, "encoding": "raw"}, index_order="C")
