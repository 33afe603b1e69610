"""Opening whatever the user points at as frames. Each format's library is imported only when it is needed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording
from needlesight.io import images
from needlesight.io.depth import GreyScale
from needlesight.io.folders import files_in, folders_in
from needlesight.io.run_record import holds_results
from needlesight.io.transforms import read_calibration

RECORDED_PREFIX = "recording-"  # the parts that `serve --record` writes
_VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".ts", ".gif")
_NRRD, _METAIMAGE = (".nrrd", ".nhdr"), (".mha", ".mhd")
_CLIPS = (*_VIDEOS, *_NRRD, *_METAIMAGE, ".npy")
_REFUSED = {
    (
        ".vol",
        ".mvl",
        ".4dv",
        ".v00",
        ".dcm3d",
    ): "is a vendor's 3D format; convert it to NRRD with SlicerHeart, then use track",
    (".rf", ".iq", ".rfd"): "holds RF data, which is not a picture; export B-mode frames from the scanner",
    (".nii", ".gz"): "is not a 2D recording; for NIfTI volumes use needlesight track",
    (".npz", ".mat", ".h5"): "is an archive of arrays; save the frames alone with numpy.save",
}


def open_recording(path: str | Path, calibration: str | Path | None = None) -> Recording:
    """The frames of a video, image, DICOM file, PLUS sequence or NumPy stack, or of a folder of images or DICOM.

    `calibration` is a PLUS configuration file, for a sequence that does not hold its own.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return _open_folder(path)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    if _is_dicom(path):
        from needlesight.io.dicom import open_dicom

        return open_dicom(path)
    if suffix in images.SUFFIXES:
        return images.open_image(path)
    if suffix == ".npy":
        from needlesight.io.npy import open_npy

        return open_npy(path)
    if suffix in _NRRD + _METAIMAGE:
        from needlesight.io import metaimage, nrrd, plus

        stack = (nrrd if suffix in _NRRD else metaimage).open_stack(path)
        return plus.open_sequence(path, stack, read_calibration(Path(calibration)) if calibration else {})
    for suffixes, reason in _REFUSED.items():
        if suffix in suffixes:
            raise InputError(f"{path} {reason}")
    from needlesight.io.video import open_video

    return open_video(path)


def recordings_in(folder: Path) -> list[Path]:
    """Every recording in or below a folder: each video, sequence, DICOM file or image, and each subfolder of images."""
    if _recorded_parts(folder):
        return [folder]
    found = [path for path in files_in(folder) if is_recording(path)]
    for inner in folders_in(folder):
        try:
            below = [] if holds_results(inner) else recordings_in(inner)
        except OSError:
            below = [inner]  # to fail by name, alone
        frames = all(path.parent == inner and path.suffix.lower() in images.SUFFIXES for path in below)
        found += [inner] if below and frames else below
    return found


def is_recording(file: Path) -> bool:
    return file.name.lower().endswith(_CLIPS + images.SUFFIXES) or _is_dicom(file)


def _recorded_parts(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, (".igs.mhd",)) if path.name.startswith(RECORDED_PREFIX)]


def _is_dicom(path: Path) -> bool:
    """By content too, since these files often have no extension. A DICOMDIR is only an index."""
    if path.suffix.lower() == ".dcm" or not os.access(path, os.R_OK):
        return path.suffix.lower() in (".dcm", "")
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR"


def _open_folder(folder: Path) -> Recording:
    files = [path for path in files_in(folder) if _is_dicom(path)]
    series: list[object] = []
    if files:
        from needlesight.io import dicom

        files, series = dicom.image_files(files)
    parts = _recorded_parts(folder)
    files = parts or files or files_in(folder, images.SUFFIXES)
    # A picture or two beside clips are their thumbnails.
    outnumbered = not parts and not series and 0 < len(files) <= len(files_in(folder, _CLIPS))
    if outnumbered or (not files and recordings_in(folder)):
        raise InputError(f"{folder} holds several recordings, not the frames of one; add --each to run them all")
    if not files:
        raise InputError(f"{folder} holds no images or DICOM files")

    def frames() -> Iterator[Frame]:
        after_cine, to_grey = False, GreyScale()
        for n, file in enumerate(files):
            part = open_recording(file) if parts or series else images.open_image(file, to_grey)
            cine = bool(parts) or (bool(series) and part.length != 1)
            apart = cine or after_cine or (not parts and bool(series) and series[n] != series[n - 1])
            for index, frame in enumerate(part):
                # Each single picture would have the time 0.
                yield replace(frame, starts_clip=apart and index == 0, time_s=frame.time_s if cine else None)
            after_cine = cine

    paged = parts or series or any(file.suffix.lower().startswith(".tif") for file in files)
    return Recording(frames(), None if paged else len(files), tuple(files))
