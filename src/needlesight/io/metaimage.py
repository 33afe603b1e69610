"""MetaImage volumes (`.mha`, `.mhd`). Their coordinates are LPS."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.volume import Series, Volume, check_voxels
from needlesight.io.raw import RawArray, Stack

View = TypeVar("View")
_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4", "ULONG": "u4",
    "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def open_metaimage(path: Path) -> Series:
    return _read(path, _series)


def open_stack(path: Path) -> Stack:
    return _read(path, _stack)


class _Header(dict[str, str]):
    end: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(int, self["DimSize"].split()))

    def numbers(self, names: str, default: np.ndarray) -> np.ndarray:
        """`names` are synonyms."""
        given = [self[name] for name in names.split() if name in self]
        return np.array(given[0].split(), float).reshape(default.shape) if given else default

    def flag(self, names: str) -> bool:
        return any(self.get(name, "").lower() == "true" for name in names.split())

    def data(self, path: Path, shape: tuple[int, ...]) -> Callable[[], RawArray]:
        order = ">" if self.flag("BinaryDataByteOrderMSB ElementByteOrderMSB") else "<"
        dtype = np.dtype(order + _TYPES[self["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
        local = self["ElementDataFile"].upper() == "LOCAL"
        source, offset = (
            (path, self.end) if local else (path.parent / self["ElementDataFile"], int(self.get("HeaderSize", 0)))
        )
        return partial(RawArray, source, offset, dtype, shape, self.flag("CompressedData"))


def _read(path: Path, view: Callable[[Path, _Header], View]) -> View:
    header = _Header()
    with path.open("rb") as file:
        while "ElementDataFile" not in header and (b"=" in (line := file.readline(10_000)) or line.isspace()):
            key, _, value = line.decode(errors="replace").partition("=")
            header[key.strip()] = value.strip()
        header.end = file.tell()
    try:
        return view(path, header)
    except InputError:
        raise
    except (KeyError, ValueError, IndexError):
        raise InputError(f"{path} is cut short, or is not a MetaImage file") from None


def _stack(path: Path, header: _Header) -> Stack:
    sizes, colours = header.sizes, int(header.get("ElementNumberOfChannels", 1))
    if len(sizes) not in (2, 3):
        raise InputError(f"{path} is not a sequence of 2D frames; for volumes use needlesight track")
    shape = (*[1] * (len(sizes) == 2), *sizes[::-1], colours)
    return Stack(
        header, shape, header.numbers("ElementSpacing", np.ones(len(sizes))).tolist(), header.data(path, shape)
    )


def _series(path: Path, header: _Header) -> Series:
    sizes = header.sizes
    if len(sizes) == 3 and any(key.startswith("Seq_Frame") for key in header):
        raise InputError(f"{path} is a PLUS sequence of 2D frames, not a volume")
    if len(sizes) not in (3, 4) or header.get("ElementNumberOfChannels", "1") != "1":
        raise InputError(f"{path} is not a grey volume or a sequence of them")
    if not header.keys() & {"ElementSpacing", "ElementSize"}:
        raise InputError(f"{path} gives no voxel size: it has no ElementSpacing")
    check_voxels(sizes[:3], path)
    spacing = header.numbers("ElementSpacing ElementSize", np.ones(len(sizes)))
    origin = header.numbers("Offset Position Origin", np.zeros(len(sizes)))
    axes = header.numbers("TransformMatrix Rotation Orientation", np.eye(len(sizes)))[:3, :3].T * spacing[:3]
    data = header.data(path, sizes[::-1])()
    if len(sizes) == 3:
        return Series(lambda _: Volume(data.map(), origin, axes))
    stamps = [header.get(f"Seq_Frame{n:04d}_Timestamp") for n in range(sizes[3])]
    times = [float(stamp) for stamp in stamps if stamp] or [origin[3] + spacing[3] * n for n in range(sizes[3])]
    timed = any(stamps) or (origin[3], spacing[3]) != (0, 1)  # else these are placeholders
    return Series(lambda n: Volume(data.item(n), origin[:3], axes), sizes[3], times if timed else None)
