"""NIfTI volumes. Their coordinates are RAS."""

import zlib
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from needlesight.core.errors import InputError
from needlesight.core.volume import Series, Volume, check_voxels

_DAMAGE = (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error)


def open_nifti(path: Path) -> Series:
    try:
        # Held open, a gzipped series unpacks once, not from its start for every volume.
        image = nibabel.load(path, keep_file_open=True)
    except _DAMAGE as error:
        raise InputError(f"{path} is not a readable NIfTI file") from error
    if not isinstance(image, nibabel.Nifti1Image) or len(image.shape) not in (3, 4):
        raise InputError(f"{path} is not a grey volume or a sequence of them")
    check_voxels(image.shape[:3], path)
    length_unit, time_unit = image.header.get_xyzt_units()
    to_lps = np.diag([-1, -1, 1]) @ image.affine[:3] * {"meter": 1000, "micron": 0.001}.get(length_unit, 1)

    def read(index: int) -> Volume:
        try:
            voxels = np.asarray(image.dataobj if len(image.shape) == 3 else image.dataobj[..., index])
        except _DAMAGE as error:
            raise InputError(f"{path} is cut short or damaged") from error
        return Volume(voxels.T, to_lps[:, 3], to_lps[:, :3])

    if len(image.shape) == 3:
        return Series(read)
    seconds = {"sec": 1, "msec": 1e-3, "usec": 1e-6}.get(time_unit)
    times = float(image.header["toffset"]) + float(image.header.get_zooms()[3]) * np.arange(image.shape[3])
    return Series(read, image.shape[3], list(times * seconds) if seconds else None)
