"""Self-contained HTML pages: every picture is inside the file."""

import base64
import io
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

SEEN, DOUBTFUL, QUIET = "#0b8a5c", "#d98200", "#7c8794"


@dataclass(frozen=True)
class Picture:
    uri: str
    caption: str


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[list[Picture]]
    note: str = ""


def _uri(kind: str, data: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def photo(pixels: np.ndarray, caption: str) -> Picture:
    Image.fromarray(pixels).save(data := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return Picture(_uri("jpeg", data), caption)


def plot(figure: Figure, caption: str) -> Picture:
    figure.savefig(data := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return Picture(_uri("png", data), caption)


def tidy(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.set_axisbelow(True)


def write_page(path: Path, title: str, facts: list[tuple[str, object]], sections: list[Section]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("report.html").render(
        version=version("needlesight"), title=title, facts=facts, sections=sections
    )
    path.write_text(page, encoding="utf-8", errors="replace")
