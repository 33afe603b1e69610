"""The files of a 2D result, written as the frames come."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from needlesight.core.frame import Frame
from needlesight.core.needle import Point
from needlesight.core.result import Result
from needlesight.core.sampler import Sampler
from needlesight.io import needle_csv, run_record
from needlesight.io.markups import write_markups
from needlesight.io.plus_writer import SequenceWriter
from needlesight.io.run_record import RunRecord
from needlesight.io.table import table_writer
from needlesight.planar.fusion import enhance
from needlesight.planar.marks import mark_tip
from needlesight.report.planar import PlanarReport

KINDS = ("seen", "unsure", "predicted", "none")
OUTPUTS = (
    "needle.csv",
    "needle.mrk.json",
    "enhanced.mp4",
    "enhanced.igs.mha",
    "report.html",
    "PARTIAL.txt",
    run_record.NAME,
)


class ResultWriter(ExitStack):
    """Add frames inside a `with` block, then `finish`."""

    def __init__(
        self, folder: Path, title: str, gain: float, video: bool, plus: bool, stills: bool, reference: str | None = None
    ) -> None:
        super().__init__()
        self._folder, self._gain, self._reference = folder, gain, reference
        self._report, self._needles = PlanarReport(title, gain), Sampler[np.ndarray](500)
        self._last: np.ndarray | None = None
        self._unit = reference or "pixels"
        columns = needle_csv.COLUMNS + (needle_csv.REFERENCE_COLUMNS if reference else ())
        self._write_row = self.enter_context(table_writer(folder / "needle.csv", columns))
        rate = 2 if stills else 15  # for frames that have no times
        self._sequence = self.enter_context(SequenceWriter(folder / "enhanced.igs.mha", rate)) if plus else None
        self._movie = None
        if video:
            from needlesight.io.video import VideoWriter  # slow to import

            self._movie = self.enter_context(VideoWriter(folder / "enhanced.mp4", rate))

    @property
    def count(self) -> int:
        return self._report.counts.total()

    @property
    def counts(self) -> dict[str, int]:
        return {kind: self._report.counts[kind] for kind in KINDS}

    def add(self, frame: Frame, result: Result) -> None:
        self._write_row(needle_csv.result_row(self.count, result, self._reference is not None))
        self._report.add(frame, result)
        if result.needle and result.state == "seen" and (frame.to_reference is not None or not self._reference):
            self._last = np.array([self._placed(end, frame, result) for end in (result.needle.tail, result.needle.tip)])
            self._needles.add(self._last[1])
        if self._movie or self._sequence:
            shown = enhance(frame.pixels, result, self._gain)
            if self._movie:
                self._movie.write(mark_tip(shown, result), frame.time_s, frame.starts_clip)
            if self._sequence:
                self._sequence.write(shown, frame, result)

    def _placed(self, point: Point, frame: Frame, result: Result) -> np.ndarray:
        """In the tracker's frame of reference if there is one, else in the image's plane."""
        if frame.to_reference is not None:
            return (frame.to_reference @ (*point, 0, 1))[:3]
        self._unit = "image, mm" if result.spacing_mm else "image, pixels"
        return np.append(np.multiply(point, result.spacing_mm or 1), 0)

    def finish(self, record: RunRecord) -> None:
        markups = []
        if self._last is not None:
            markups = [("Line", f"last needle seen ({self._unit})", self._last)]
            markups += [("Curve", f"tip path ({self._unit})", np.array(self._needles.items))]
        # Slicer takes PLUS's transforms as they are, into its own RAS.
        write_markups(self._folder / "needle.mrk.json", markups, "RAS" if self._reference else "LPS")
        self._report.write(self._folder / "report.html", record.made_with(), record.stopped)
        record.write(self._folder)
        if record.stopped:
            (self._folder / "PARTIAL.txt").write_text(record.stopped + ".\n", encoding="utf-8", errors="replace")
