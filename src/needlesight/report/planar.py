"""The report of a 2D recording."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from needlesight.core.frame import Frame
from needlesight.core.measures import Summary, Target
from needlesight.core.needle import Point
from needlesight.core.result import Result
from needlesight.core.sampler import Sampler
from needlesight.planar.fusion import enhance
from needlesight.planar.overlays import draw_target, draw_tip
from needlesight.planar.screen import blanked, with_scale_bar
from needlesight.report.doubts import DEFINITIONS, DoubtfulStretches, KeyFrame
from needlesight.report.layout import LayoutSummary
from needlesight.report.measures import events_section, measures_section
from needlesight.report.page import Picture, Section, in_rows, photo, write_page
from needlesight.report.planar_plots import PlotPoint, kind_of, path_plot, time_plot

_LONGEST_PX = 800  # of a key frame in the page
_KEY_FRAMES = 6
_PLOT_POINTS = 4000  # several to each pixel of a plot's width
_ABOUT = "Where software found a needle in this ultrasound recording, and which frames to doubt."


class PlanarReport:
    """Collects a bounded sample of a recording's frames and results, and writes their page.

    `gain` brightens the needle in the pictures, and `keep_screen` leaves them unblanked.
    """

    def __init__(self, title: str, gain: float, target: Target | None, keep_screen: bool) -> None:
        self._title = title
        self._gain = gain
        self._target = target
        self._keep_screen = keep_screen
        self.counts = Counter[str]()
        self.layout = LayoutSummary()
        self._points = Sampler[PlotPoint](_PLOT_POINTS)
        self._keys = Sampler[KeyFrame](_KEY_FRAMES)
        self._doubts = DoubtfulStretches()
        self._spacings_mm: set[Point | None] = set()
        self._invalid = 0
        self._checked = 0
        self._is_film = False

    def add(self, frame: Frame, result: Result) -> None:
        """Take the next frame."""
        index = self.counts.total()
        kind = kind_of(result)
        self.counts[kind] += 1
        self.layout.add(result)
        self._doubts.add(index, frame, result)
        self._spacings_mm.add(result.spacing_mm)
        self._invalid += not (frame.valid or result.present)
        self._checked += result.checked
        self._is_film |= result.follows_on
        key_merit = result.probability + (kind == "seen") + result.present + frame.valid
        self._keys.add(KeyFrame(index, frame, result), key_merit)
        if result.steered_band is not None:
            result = replace(result, steered_band=None)  # too large to keep thousands of
        # Thinning must not hide a sighting or a doubt.
        point_merit = result.present + result.doubtful
        self._points.add(PlotPoint(index, result, frame.pixels.shape), point_merit)

    def write(
        self, path: Path, summary: Summary, made_with: str, warning: str | None, in_batch: bool
    ) -> None:
        """Write the page. The last three arguments are as for `write_page`."""
        sections = [measures_section(summary), self._doubt_section(), self._key_section()]
        if self._is_film and self.counts["none"] < self.counts.total():
            over_time = time_plot(self._points.items, scaled=None not in self._spacings_mm)
            sections.append(Section("The tip's path", [[self._path_plot()]]))
            sections.append(Section("Over time", [[over_time]]))
        if summary.events:
            sections.append(events_section(summary))
        write_page(
            path,
            self._title,
            self._facts(),
            sections,
            made_with,
            warning,
            about=_ABOUT,
            in_batch=in_batch,
        )

    def _facts(self) -> list[tuple[str, object]]:
        counts = self.counts
        facts: list[tuple[str, object]] = [
            ("Frames", counts.total()),
            ("Needle seen", counts["seen"]),
            ("Unsure", counts["unsure"]),
            ("Predicted", counts["predicted"]),
            ("No needle found", counts["none"] - self._invalid),
        ]
        if self._invalid:
            facts.append(("Marked invalid, not searched", self._invalid))
        facts.append(("Checked", self._checked))
        facts.append(("Scale", self._scale()))
        facts.append(("Read as", self.layout.description()))
        return facts

    def _scale(self) -> str:
        if len(self._spacings_mm) > 1:
            return "varies"
        spacing_mm = next(iter(self._spacings_mm), None)
        return "{:.4g} × {:.4g} mm a pixel".format(*spacing_mm) if spacing_mm else "unknown"

    def _doubt_section(self) -> Section:
        stretches = self._doubts.stretches
        if not stretches:
            note = "No frame is marked doubtful. A needle may still have been missed."
            return Section("What to doubt", [], f"{note} {DEFINITIONS}")
        pictures = [
            self._marked_picture(key, caption=f"Frame {key.number}. {_caption(key.result)}")
            for stretch in stretches
            if (key := stretch.worst)
        ]
        note = f"Check them with needlesight review. {DEFINITIONS}"
        if self._doubts.count > len(stretches):
            share = f"{len(stretches)} of {self._doubts.count}"
            note = f"These are {share} stretches, the longer ones. {note}"
        table: list[list[object]] = [["Frames", "Time, s", "Doubt"]]
        table += [stretch.row() for stretch in stretches]
        return Section("What to doubt", in_rows(pictures), note, table)

    def _key_section(self) -> Section:
        note = (
            "The ring is the tip's 95% region, or larger. "
            "It is dashed where the tip is unsure or only predicted."
        )
        if not self._keep_screen:
            note += " The screen around the image, and lettering found on it, are blanked."
        return Section("Key frames", [self._key_row(key) for key in self._keys.items], note)

    def _key_row(self, key: KeyFrame) -> list[Picture]:
        number, frame, result = key
        row = [_small_photo(self._shareable(frame.picture, result), f"Frame {number}")]
        if frame.steered is not None and frame.steered.shape == frame.pixels.shape:
            steered = self._shareable(frame.steered, result)
            row.append(_small_photo(steered, f"Steered by {frame.steer_deg:.0f}°"))
        row.append(self._marked_picture(key, _caption(result)))
        return row

    def _marked_picture(self, key: KeyFrame, caption: str) -> Picture:
        number, frame, result = key
        enhanced = enhance(self._shareable(frame.picture, result), result, self._gain)
        marked = draw_target(draw_tip(enhanced, result), self._target)
        return _small_photo(with_scale_bar(marked, result, number), caption)

    def _path_plot(self) -> Picture:
        best = max(self._keys.items, key=lambda key: key.result.present + key.result.probability)
        number, frame, result = best
        key = PlotPoint(number, result, frame.pixels.shape)
        return path_plot(self._points.items, key, self._shareable(frame.picture, result))

    def _shareable(self, pixels: np.ndarray, result: Result) -> np.ndarray:
        return pixels if self._keep_screen else blanked(pixels, result)


def _caption(result: Result) -> str:
    if result.tip:
        x, y = result.tip
        return f"Enhanced: tip {kind_of(result)} at ({x:.1f}, {y:.1f}), {result.angle_deg:.0f}°"
    return "Enhanced: shaft only, with no tip in view" if result.shaft_seen else "No needle found"


def _small_photo(pixels: np.ndarray, caption: str) -> Picture:
    zoom = min(_LONGEST_PX / max(pixels.shape), 1)
    return photo(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), caption)
