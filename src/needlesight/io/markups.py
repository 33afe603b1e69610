"""3D Slicer's markups files (`.mrk.json`)."""

import json
from pathlib import Path

import numpy as np

from needlesight.core.errors import InputError

_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"


def write_curve(path: Path, points_mm: np.ndarray) -> None:
    points = [
        {
            "id": str(n + 1),
            "label": "tip" if n == len(points_mm) - 1 else "",
            "position": point,
            "positionStatus": "defined",
        }
        for n, point in enumerate(points_mm.round(3).tolist())
    ]
    curve = {
        "type": "Curve",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "locked": True,
        "controlPoints": points,
    }
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [curve]}, indent=1) + "\n")


def read_line(path: Path) -> np.ndarray:
    """The two ends of the file's one line, in LPS millimetres."""
    try:
        (line,) = (markup for markup in json.loads(path.read_bytes())["markups"] if markup["type"] == "Line")
        ends = np.array([point["position"] for point in line["controlPoints"]], float).reshape(2, 3)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a Slicer markups file with one line of two points") from error
    ends *= 0.001 if line.get("coordinateUnits") == "um" else 1
    return ends * (-1, -1, 1) if line.get("coordinateSystem") == "RAS" else ends
