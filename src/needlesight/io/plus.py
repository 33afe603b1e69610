"""PLUS sequences, in MetaImage or NRRD."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording, check_size
from needlesight.core.needle import Edge, Point
from needlesight.io.depth import GreyScale
from needlesight.io.raw import Stack
from needlesight.io.transforms import FIELD, Transforms, reachable, valid_transforms

# Anything else in a header may be free text about the patient, so it goes no further.
_KEPT = re.compile(
    rf"Seq_Frame(\d+)_(Timestamp|UnfilteredTimestamp|FrameNumber|SteerDeg|(?:Image)?Status|{FIELD.pattern}(?:Status)?)"
)
ORIENTATION = "UltrasoundImageOrientation"
_EDGES: dict[str, Edge] = {edge: edge for edge in get_args(Edge)}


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
    orientation = about.get(ORIENTATION.lower(), "MF")[:2]
    if orientation in ("FM", "FU", "NM", "NU"):
        raise InputError(f"{path} holds scan lines, not a picture; scan-convert it with PLUS's ScanConvert")
    orientation = orientation if re.fullmatch("[MU][FN]", orientation) else "MF"
    # PLUS turns every image to MF on reading, and its transforms start from there.
    to_marked_far = np.eye(4)
    for axis, (flipped, size) in enumerate((("U", columns), ("N", rows))):
        if flipped in orientation:
            to_marked_far[axis, axis], to_marked_far[axis, 3] = -1, size - 1
    tracked = {name for own in fields.values() for name in own if own.get(f"{name}Status", "OK") == "OK"}
    links = [name for name in map(FIELD.fullmatch, tracked) if name]
    chains = {**calibration, **{(name[1], name[2]): np.eye(4) for name in links}}
    image = "CroppedImage" if ("Image", "CroppedImage") in chains else "Image"
    reference = next((name for name in ("Reference", "Tracker") if name in reachable(chains, image)), None)
    fixed = {f"{a}To{b}Transform": " ".join(map(str, m.ravel())) for (a, b), m in calibration.items()}
    fixed = {name: text for name, text in fixed.items() if FIELD.fullmatch(name)}
    data = stack.open()

    steered = {index for index, own in fields.items() if "SteerDeg" in own}
    # Our own recordings also say what the live session knew.
    edge, side = (_EDGES.get(about.get(f"ultrasound{name}", "")) for name in ("probeedge", "needleside"))
    box = re.fullmatch(r"(\d+) (\d+) (\d+) (\d+)", about.get("ultrasoundbounds", ""))

    def frames() -> Iterator[Frame]:
        spacing, to_grey = stack.spacing_mm, GreyScale()
        for index in (n for n in range(length) if n not in steered):
            own = fields.pop(index, {})
            try:
                time_s = float(own["Timestamp"]) if "Timestamp" in own else None
                steer_deg = float(fields.pop(index + 1)["SteerDeg"]) if index + 1 in steered else None
                to = reachable({**calibration, **valid_transforms(own)}, image) if reference or calibration else {}
            except ValueError:
                raise InputError(f"{path} has a damaged time or transform at frame {index}") from None
            spacing = _spacing(to) or spacing
            yield Frame(
                to_grey(data.item(index)),
                time_s if time_s is None or math.isfinite(time_s) else None,
                None if steer_deg is None else to_grey(data.item(index + 1)),
                steer_deg,
                spacing_mm=spacing,
                bounds=(int(box[1]), int(box[2]), int(box[3]), int(box[4])) if box else None,
                probe=edge or ("bottom" if "N" in orientation else "top"),
                side=side,
                valid=own.get("ImageStatus", own.get("Status", "OK")) == "OK",
                to_reference=to[reference] @ to_marked_far if reference in to and _spacing(to) else None,
                tracking={**fixed, **own, ORIENTATION: orientation},
            )

    return Recording(frames(), length - len(steered), (path,), reference)


def _spacing(to: dict[str, np.ndarray]) -> Point | None:
    """A pixel's size in any frame of reference that is in millimetres. A size of 1 is a placeholder."""
    for name in ("Probe", "Transducer", "Reference", "Tracker"):
        if name in to:
            x_mm, y_mm = np.linalg.norm(to[name][:3, :2], axis=0).round(6).tolist()
            return (x_mm, y_mm) if min(x_mm, y_mm) > 0 and abs(x_mm - 1) + abs(y_mm - 1) > 1e-3 else None
    return None
