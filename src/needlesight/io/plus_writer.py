"""Writing PLUS sequences as MetaImage."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame
from needlesight.core.mapping import Mapping
from needlesight.core.result import Result
from needlesight.io.plus import ORIENTATION


def _header(first: Frame, count: int, **extra: object) -> bytes:
    """Its length does not depend on the count, so that it can be rewritten in place."""
    rows, columns = first.pixels.shape
    entries = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "DimSize": f"{columns} {rows} {count:<10}",
        "Kinds": "domain domain list",
        # Where there is a calibration, the scale is in that.
        "ElementSpacing": "{!r} {!r} 1".format(*(first.to_reference is None and first.spacing_mm) or (1, 1)),
        "ElementType": "MET_UCHAR",
        ORIENTATION: first.tracking.get(ORIENTATION, "MN" if first.probe == "bottom" else "MF"),
        "UltrasoundImageType": "BRIGHTNESS",
    }
    return "".join(f"{key} = {value}\n" for key, value in (entries | extra).items()).encode()


def _fields(index: int, frame: Frame, fields: dict[str, str]) -> bytes:
    fields = fields | {"ImageStatus": "OK" if frame.valid else "INVALID"}
    names = sorted(fields.keys() - {ORIENTATION, "Status"})
    return "".join(f"Seq_Frame{index:04d}_{name} = {fields[name]}\n" for name in names).encode()


class SequenceWriter:
    """An `.igs.mha` file. Its header comes first but is known last, so the pixels wait in a temporary file."""

    def __init__(self, path: Path, rate: int) -> None:
        self._path, self._rate, self._count = path, rate, 0
        self._first: Frame | None = None
        self._fields, self._pixels = (tempfile.TemporaryFile(dir=path.parent) for _ in range(2))  # noqa: SIM115

    def write(self, pixels: np.ndarray, frame: Frame, result: Result) -> None:
        self._first = self._first or replace(frame, spacing_mm=result.spacing_mm)
        if pixels.shape != self._first.pixels.shape:
            raise InputError(
                f"a PLUS sequence needs frames of one size; frame {self._count} differs, so leave out --plus"
            )
        time_s = self._count / self._rate if frame.time_s is None else frame.time_s
        fields = {"Timestamp": f"{time_s:.6f}", **frame.tracking}
        # PLUS's Image frame is that of the picture turned to MF.
        (rows, columns), orientation = (
            pixels.shape,
            frame.tracking.get(ORIENTATION, "MN" if frame.probe == "bottom" else "MF"),
        )
        across = Mapping(xx=-1, x0=columns - 1) if "U" in orientation else Mapping()
        down = Mapping(yy=-1, y0=rows - 1) if "N" in orientation else Mapping()
        pose = (across @ down).needle(result.needle).pose() if result.needle else np.eye(4)
        name = f"FoundTipTo{'Cropped' * ('ImageToCroppedImageTransform' in fields)}ImageTransform"
        fields[name] = " ".join(f"{value:.6g}" for value in pose.ravel())
        fields[f"{name}Status"] = "OK" if result.present else "INVALID"
        self._fields.write(_fields(self._count, frame, fields))
        self._pixels.write(pixels.tobytes())
        self._count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._fields, self._pixels:
            if error or self._first is None:
                return
            with self._path.open("wb") as file:
                file.write(_header(self._first, self._count))
                self._fields.write(b"ElementDataFile = LOCAL\n")
                for part in (self._fields, self._pixels):
                    part.seek(0)
                    shutil.copyfileobj(part, file)


class GrowingSequence(ExitStack):
    """An `.igs.mhd` header and its `.raw` data, whole after every write. A steered frame follows its normal one."""

    def __init__(self, path: Path, first: Frame) -> None:
        super().__init__()
        data = path.with_suffix(".raw")
        self._text, self._pixels = (self.enter_context(file.open("xb", buffering=0)) for file in (path, data))
        self._first, self._count, self._last_line = first, 0, f"ElementDataFile = {data.name}\n".encode()
        self._extra = {
            "UltrasoundProbeEdge": first.probe,
            "UltrasoundNeedleSide": first.side,
            "UltrasoundBounds": " ".join(map(str, first.bounds or ())) or None,
        }
        self._end = len(_header(first, 0, **self._extra))

    def write(self, frame: Frame) -> None:
        if frame.steered is not None and frame.steered.shape != frame.pixels.shape:
            raise InputError("a steered frame of another size than its normal frame cannot be recorded")
        fields = {} if frame.time_s is None else {"Timestamp": repr(frame.time_s)}
        text = _fields(self._count, frame, fields)
        self._pixels.write(frame.pixels.tobytes())
        self._count += 1
        if frame.steered is not None:
            text += _fields(self._count, frame, fields | {"SteerDeg": repr(float(frame.steer_deg or 0))})
            self._pixels.write(frame.steered.tobytes())
            self._count += 1
        self._text.seek(self._end)
        self._text.write(text + self._last_line)
        self._end += len(text)
        self._text.seek(0)
        self._text.write(_header(self._first, self._count, **self._extra))
