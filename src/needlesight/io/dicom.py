"""Ultrasound DICOM. Only pixels, geometry and relative times leave this module.

Headers name patients, and pydicom quotes header values, so none of its warnings or error texts are passed on.
"""

import contextlib
import logging
import math
import warnings
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels
from pydicom.uid import JPEG2000TransferSyntaxes, JPEGBaseline8Bit, JPEGLSTransferSyntaxes, JPEGTransferSyntaxes

from needlesight.core.errors import InputError
from needlesight.core.frame import MIN_SIDE, Box, Frame, Recording, check_size
from needlesight.core.needle import Point
from needlesight.io.depth import GreyScale
from needlesight.io.gdcm_process import pictures_from_gdcm

_FLAT, _CENTIMETRES = 1, 3
_TISSUE, _COLOUR_FLOW = 1, 2
_VOLUME_CLASS = "1.2.840.10008.5.1.4.1.1.6.2"

logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module="pydicom")  # unlike catch_warnings, this holds across threads


@contextlib.contextmanager
def _discreet(problem: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, PermissionError):
        raise
    except Exception:  # pydicom and its codecs raise all kinds
        raise InputError(problem) from None


def _header(path: Path) -> pydicom.Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, defer_size="1 MB")


def image_files(paths: list[Path]) -> tuple[list[Path], list[object]]:
    """The files that hold images, and their series. One numbered series goes by number, all else as given."""
    found = []
    for path in paths:
        number, series, kind = 0, None, "Image"
        # A damaged file stays in, to be reported when its turn comes.
        with contextlib.suppress(InputError), _discreet(""):
            header = _header(path)
            kind = "Image" if "Rows" in header else header.file_meta.MediaStorageSOPClassUID.name
            number, series = int(header.get("InstanceNumber") or 0), header.get("SeriesInstanceUID")
        if "Image" in kind:
            found.append((number, path, series))
    if len({series for *_, series in found}) == 1 and len({number for number, *_ in found}) == len(found):
        found.sort()
    return [path for _, path, _ in found], [series for *_, series in found]


def open_dicom(path: Path) -> Recording:
    with _discreet(f"{path} is damaged or has no DICOM file header; export it again"):
        header = _header(path)
        makers = {str(header[tag].value).strip() for tag in header.keys() if tag.is_private_creator}  # noqa: SIM118
        if header.get("SOPClassUID") == _VOLUME_CLASS or "KRETZ_US" in makers:
            raise InputError(f"{path} holds a vendor's 3D volume; convert it to NRRD with SlicerHeart, then use track")
        if "Rows" not in header:
            raise InputError(f"{path} is DICOM with no images, or is cut short; export the B-mode clip itself")
        check_size(header.Columns, header.Rows, path)
        length = int(header.get("NumberOfFrames") or 1)
        bounds, spacing = _geometry(header)
    return Recording(_frames(path, header, length, bounds, spacing), length, (path,))


def _frames(
    path: Path, header: pydicom.Dataset, length: int, bounds: Box | None, spacing: Point | None
) -> Iterator[Frame]:
    pictures, times, to_grey = _pictures(path, header), _times(header), GreyScale()
    for index in range(length):
        with _discreet(f"{path} is cut short, damaged or in an unknown encoding at frame {index}; export it again"):
            pixels, time_s = next(pictures), next(times, None)
            if header.PhotometricInterpretation == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, header)
            shown = to_grey(pixels)
        inverted = header.PhotometricInterpretation == "MONOCHROME1"
        yield Frame(255 - shown if inverted else shown, time_s, spacing_mm=spacing, bounds=bounds)


def _pictures(path: Path, header: pydicom.Dataset) -> Iterator[np.ndarray]:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax.is_deflated:  # it cannot be read in part
        yield from iter_pixels(pydicom.dcmread(path))
    elif syntax in (*JPEG2000TransferSyntaxes, JPEGBaseline8Bit):
        yield from iter_pixels(path, decoding_plugin="pillow")
    elif syntax in (*JPEGTransferSyntaxes, *JPEGLSTransferSyntaxes):
        yield from pictures_from_gdcm(path)
    else:
        yield from iter_pixels(path)


def _times(header: pydicom.Dataset) -> Iterator[float]:
    """From the first frame. The vector holds the time since the frame before, in milliseconds."""
    steps, step = header.get("FrameTimeVector"), float(header.get("FrameTime") or 0)
    if steps and not (step and header.get("FrameIncrementPointer") == pydicom.tag.Tag("FrameTime")):
        yield from accumulate((float(ms) / 1000 for ms in np.atleast_1d(steps)[1:]), initial=0.0)
    elif step > 0:
        yield from (index * step / 1000 for index in range(2**31))


def _geometry(header: pydicom.Dataset) -> tuple[Box | None, Point | None]:
    regions = [r for r in header.get("SequenceOfUltrasoundRegions", []) if r.get("RegionSpatialFormat") == _FLAT]
    # A colour-flow region is drawn over tissue at the same scale, but does not bound it.
    tissue = [r for r in regions if r.get("RegionDataType") == _TISSUE]
    scaled = tissue or [r for r in regions if r.get("RegionDataType") == _COLOUR_FLOW]
    if not scaled:
        rows_mm, columns_mm = header.get("PixelSpacing") or (0, 0)
        return None, None if rows_mm == columns_mm == 1 else _checked(columns_mm, rows_mm)
    corners = np.array(
        [(r.RegionLocationMinX0, r.RegionLocationMinY0, r.RegionLocationMaxX1, r.RegionLocationMaxY1) for r in scaled]
    )
    # One pixel over is an off-by-one. More means that the picture was resized and its regions were not.
    if (corners[:, 2:] > (header.Columns, header.Rows)).any():
        return None, None
    scales = [
        _checked(10 * abs(r.PhysicalDeltaX), 10 * abs(r.PhysicalDeltaY))
        if r.get("PhysicalUnitsXDirection") == r.get("PhysicalUnitsYDirection") == _CENTIMETRES
        else None
        for r in scaled
    ]
    # Of regions at different zooms only the largest is searched, so that one scale holds for every result.
    largest = int((corners[:, 2:] - corners[:, :2]).prod(1).argmax())
    corners = corners[[scale == scales[largest] for scale in scales]]
    (x, y), far = corners[:, :2].min(0), np.minimum(corners[:, 2:].max(0) + 1, (header.Columns, header.Rows))
    box = int(x), int(y), int(far[0] - x), int(far[1] - y)
    return box if tissue and min(box[2:]) >= MIN_SIDE else None, scales[largest]


def _checked(x_mm: float, y_mm: float) -> Point | None:
    return (float(x_mm), float(y_mm)) if 0 < x_mm < math.inf and 0 < y_mm < math.inf else None
