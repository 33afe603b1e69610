"""COCO keypoints."""

import json
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.io.labels.marks import Mark, line_mark, needle_classes


def read_coco(path: Path) -> list[Mark]:
    try:
        return _marks(path, json.loads(path.read_bytes()))
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole export in the format COCO keypoints") from error


def _marks(path: Path, coco: dict[str, list[dict]]) -> list[Mark]:
    images, categories = ({entry["id"]: entry for entry in coco[part]} for part in ("images", "categories"))
    drawn = [(entry, categories[entry["category_id"]]) for entry in coco["annotations"] if entry.get("keypoints")]
    wanted = needle_classes((category["name"] for _, category in drawn), path)
    marks = []
    for entry, category in (pair for pair in drawn if pair[1]["name"] in wanted):
        place = f"{path}, annotation {entry.get('id')}"
        if (image := images.get(entry["image_id"])) is None:
            raise InputError(f"{place}: the file lists no image {entry['image_id']}")
        names, numbers = dict(enumerate(category.get("keypoints", ()))), entry["keypoints"]
        triples = enumerate(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
        points = [(str(names.get(n, "")), (float(x), float(y))) for n, (x, y, labelled) in triples if labelled]
        size = (image["width"], image["height"]) if image.get("width") else None
        name = str(image["file_name"])
        marks.append(line_mark(name, place, points, size) if points else Mark(name, place, size=size))
    return marks
