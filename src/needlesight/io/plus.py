"""PLUS sequences, in MetaImage or NRRD."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording, check_size
from needlesight.core.needle import Needle, Point
from needlesight.core.result import Result
from needlesight.io.depth import to_grey
from needlesight.io.raw import Stack
from needlesight.io.transforms import FIELD, Transforms, reachable, valid_transforms

# Anything else in a header may be free text about the patient, so it goes no further.
_KEPT = re.compile(
    rf"Seq_Frame(\d+)_(Timestamp|UnfilteredTimestamp|FrameNumber|(?:Image)?Status|{FIELD.pattern}(?:Status)?)"
)
_ORIENTATION = "UltrasoundImageOrientation"


def open_sequence(path: Path, stack: Stack, calibration: Transforms) -> Recording:
    about = {
        key.replace(" ", "").lower(): value for key, value in stack.fields.items() if key.lower().startswith("ultra")
    }
    if about.get("ultrasoundimagetype", "").startswith("RF"):
        raise InputError(f"{path} holds RF data, which is not a picture; make B-mode frames with PLUS's RfProcessor")
    length, rows, columns = stack.shape[:3]
    if rows * columns <= 1 or length < 1:
        raise InputError(f"{path} has no images, only tracking data; record it again with a video device")
    fields: dict[int, dict[str, str]] = defaultdict(dict)
    for key, value in stack.fields.items():
        if kept := _KEPT.fullmatch(key):
            fields[int(kept[1])][kept[2]] = value.strip()
    if stack.is_volume and not fields:
        raise InputError(f"{path} is a 3D volume, not a sequence of frames; use needlesight track")
    check_size(columns, rows, path)
    orientation = about.get(_ORIENTATION.lower(), "MF")[:2]
    if orientation in ("FM", "FU", "NM", "NU"):
        raise InputError(f"{path} holds scan lines, not a picture; scan-convert it with PLUS's ScanConvert")
    orientation = orientation if re.fullmatch("[MU][FN]", orientation) else "MF"
    # PLUS turns every image to MF on reading, and its transforms start from there.
    to_marked_far = np.eye(4)
    for axis, (flipped, size) in enumerate((("U", columns), ("N", rows))):
        if flipped in orientation:
            to_marked_far[axis, axis], to_marked_far[axis, 3] = -1, size - 1
    links = [name for own in list(fields.values())[:1] for name in map(FIELD.fullmatch, own) if name]
    chains = {**calibration, **{(name[1], name[2]): np.eye(4) for name in links}}
    image = "CroppedImage" if ("Image", "CroppedImage") in chains else "Image"
    reference = next((name for name in ("Reference", "Tracker") if name in reachable(chains, image)), None)
    data = stack.open()

    def frames() -> Iterator[Frame]:
        spacing = stack.spacing_mm
        for index in range(length):
            own = fields.pop(index, {})
            try:
                time_s = float(own["Timestamp"]) if "Timestamp" in own else None
                to = reachable({**calibration, **valid_transforms(own)}, image) if reference or calibration else {}
            except ValueError:
                raise InputError(f"{path} has a damaged time or transform at frame {index}") from None
            spacing = _spacing(to) or spacing
            yield Frame(
                to_grey(data.item(index)),
                time_s,
                spacing_mm=spacing,
                probe="bottom" if "N" in orientation else "top",
                valid=own.get("ImageStatus", own.get("Status", "OK")) == "OK",
                to_reference=to[reference] @ to_marked_far if reference in to else None,
                tracking={**own, _ORIENTATION: orientation},
            )

    return Recording(frames(), length, (path,), reference)


def _spacing(to: dict[str, np.ndarray]) -> Point | None:
    """A pixel's size in any frame of reference that is in millimetres. A size of 1 is a placeholder."""
    for name in ("Probe", "Transducer", "Reference", "Tracker"):
        if name in to:
            x_mm, y_mm = np.linalg.norm(to[name][:3, :2], axis=0).round(6).tolist()
            return (x_mm, y_mm) if min(x_mm, y_mm) > 0 and abs(x_mm - 1) + abs(y_mm - 1) > 1e-3 else None
    return None


class SequenceWriter:
    """An `.igs.mha` file. Its header comes first but is known last, so the pixels wait in a temporary file."""

    def __init__(self, path: Path, rate: int) -> None:
        self._path, self._rate, self._count = path, rate, 0
        self._first: Frame | None = None
        self._fields, self._pixels = (tempfile.TemporaryFile(dir=path.parent) for _ in range(2))  # noqa: SIM115

    def write(self, pixels: np.ndarray, frame: Frame, result: Result) -> None:
        self._first = self._first or frame
        if pixels.shape != self._first.pixels.shape:
            raise InputError(
                f"a PLUS sequence needs frames of one size, and frame {self._count} differs; leave out --plus"
            )
        time_s = self._count / self._rate if frame.time_s is None else frame.time_s
        fields = {"Timestamp": f"{time_s:.6f}", **frame.tracking, "ImageStatus": "OK" if frame.valid else "INVALID"}
        pose: np.ndarray = np.eye(4)
        if result.needle:
            (x, y), (dx, dy) = result.needle.tip, result.needle.direction
            orientation = frame.tracking.get(_ORIENTATION, "MF")
            x, dx = (pixels.shape[1] - 1 - x, -dx) if "U" in orientation else (x, dx)
            y, dy = (pixels.shape[0] - 1 - y, -dy) if "N" in orientation else (y, dy)
            pose = Needle((x, y), (x - dx, y - dy)).pose()
        name = (
            "FoundTipToCroppedImageTransform"
            if "ImageToCroppedImageTransform" in fields
            else "FoundTipToImageTransform"
        )
        fields[name] = " ".join(f"{value:.6g}" for value in pose.ravel())
        fields[f"{name}Status"] = "OK" if result.present else "INVALID"
        for key in sorted(fields.keys() - {_ORIENTATION, "Status"}):
            self._fields.write(f"Seq_Frame{self._count:04d}_{key} = {fields[key]}\n".encode())
        self._pixels.write(pixels.tobytes())
        self._count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._fields, self._pixels:
            if error or self._first is None:
                return
            rows, columns = self._first.pixels.shape
            header = {
                "ObjectType": "Image",
                "NDims": 3,
                "BinaryData": True,
                "BinaryDataByteOrderMSB": False,
                "CompressedData": False,
                "DimSize": f"{columns} {rows} {self._count}",
                "Kinds": "domain domain list",
                "ElementSpacing": "1 1 1",
                "ElementType": "MET_UCHAR",
                _ORIENTATION: self._first.tracking.get(_ORIENTATION, "MF"),
                "UltrasoundImageType": "BRIGHTNESS",
            }
            with self._path.open("wb") as file:
                file.write("".join(f"{key} = {value}\n" for key, value in header.items()).encode())
                self._fields.write(b"ElementDataFile = LOCAL\n")
                for part in (self._fields, self._pixels):
                    part.seek(0)
                    shutil.copyfileobj(part, file)
