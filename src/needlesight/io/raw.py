"""The array behind an NRRD or MetaImage header, mapped from disk so that only the part in use is read."""

import math
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from needlesight.core.errors import InputError

MAX_BYTES = 64 * 1024**3
_CHUNK = 1 << 22


class RawArray:
    """`shape` is slowest axis first. Compressed data is unpacked once, into a temporary file."""

    def __init__(self, path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...], compressed: bool) -> None:
        size = math.prod(shape) * dtype.itemsize
        if not 0 < size <= MAX_BYTES or min(shape) < 1:
            raise InputError(f"{path} claims {size} bytes of data; the limit is {MAX_BYTES >> 30} GB")
        self._dtype, self._shape = dtype, shape
        self._source: Path | IO[bytes] = path
        self._offset = path.stat().st_size - size if offset < 0 else offset  # -1 means that the data comes last
        if compressed:
            self._source = unpacked = tempfile.TemporaryFile()  # noqa: SIM115, it lives as long as this object
            weakref.finalize(self, unpacked.close)
            self._offset, found = 0, _unpack(path, offset, unpacked, size)
        else:
            found = path.stat().st_size - max(self._offset, 0)
        if found < size:
            raise InputError(f"{path} is cut short: it holds {found} of its {size} bytes of data")

    def map(self) -> np.ndarray:
        """A fresh mapping each time, so that pages already used leave memory."""
        return np.asarray(np.memmap(self._source, self._dtype, "r", self._offset, self._shape))


def _unpack(path: Path, offset: int, out: IO[bytes], size: int) -> int:
    stream, written = zlib.decompressobj(zlib.MAX_WBITS | 32), 0  # gzip or zlib
    with path.open("rb") as packed:
        packed.seek(max(offset, 0))
        try:
            while written <= size and not stream.eof and (chunk := stream.unconsumed_tail or packed.read(_CHUNK)):
                written += out.write(stream.decompress(chunk, _CHUNK))
        except zlib.error as error:
            raise InputError(f"{path} is damaged: its data does not unpack") from error
    out.flush()
    return written
