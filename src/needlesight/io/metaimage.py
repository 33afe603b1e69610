"""MetaImage volumes (`.mha`, `.mhd`). Their coordinates are LPS."""

from pathlib import Path

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.volume import Series, Volume, check_voxels
from needlesight.io.raw import RawArray

_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4", "ULONG": "u4",
    "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def open_metaimage(path: Path) -> Series:
    header = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in header and b"=" in (line := file.readline(10_000)):
            key, _, value = line.decode(errors="replace").partition("=")
            header[key.strip()] = value.strip()
        try:
            return _series(path, header, file.tell())
        except InputError:
            raise
        except (KeyError, ValueError, IndexError, StopIteration) as error:
            raise InputError(f"{path} is not a readable MetaImage file") from error


def _series(path: Path, header: dict[str, str], header_end: int) -> Series:
    def numbers(names: str, default: np.ndarray) -> np.ndarray:
        given = [header[name] for name in names.split() if name in header]
        return np.array(given[0].split(), float).reshape(default.shape) if given else default

    def flag(names: str) -> bool:
        return any(header.get(name, "").lower() == "true" for name in names.split())

    sizes = tuple(map(int, header["DimSize"].split()))
    if len(sizes) == 3 and any(key.startswith("Seq_Frame") for key in header):
        raise InputError(f"{path} is a PLUS sequence of 2D frames, not a volume")
    if len(sizes) not in (3, 4) or header.get("ElementNumberOfChannels", "1") != "1":
        raise InputError(f"{path} is not a grey volume or a sequence of them")
    if not header.keys() & {"ElementSpacing", "ElementSize"}:
        raise InputError(f"{path} gives no voxel size: it has no ElementSpacing")
    check_voxels(sizes[:3], path)
    spacing = numbers("ElementSpacing ElementSize", np.ones(len(sizes)))
    origin = numbers("Offset Position Origin", np.zeros(len(sizes)))
    axes = numbers("TransformMatrix Rotation Orientation", np.eye(len(sizes)))[:3, :3].T * spacing[:3]
    order = ">" if flag("BinaryDataByteOrderMSB ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[header["ElementType"].removeprefix("MET_")])
    local = header["ElementDataFile"].upper() == "LOCAL"
    source, offset = (
        (path, header_end) if local else (path.parent / header["ElementDataFile"], int(header.get("HeaderSize", 0)))
    )
    data = RawArray(source, offset, dtype, sizes[::-1], flag("CompressedData"))
    if len(sizes) == 3:
        return Series(lambda _: Volume(data.map(), origin, axes))
    stamps = [header.get(f"Seq_Frame{n:04d}_Timestamp") for n in range(sizes[3])]
    times = [float(stamp) if stamp else origin[3] + spacing[3] * n for n, stamp in enumerate(stamps)]
    return Series(lambda n: Volume(data.map()[n], origin[:3], axes), sizes[3], times)
