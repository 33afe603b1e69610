"""A 2D recording in; `needle.csv`, `enhanced.mp4` and `report.html` out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording
from needlesight.core.result import Result
from needlesight.core.staging import staged_folder
from needlesight.io import needle_csv
from needlesight.io.table import table_writer
from needlesight.planar.fusion import DEFAULT_GAIN, enhance
from needlesight.planar.locator import Locator
from needlesight.report.marks import mark_tip
from needlesight.report.planar import PlanarReport
from needlesight.workflows.progress import counted, progress_bar

OUTPUTS = ("needle.csv", "enhanced.mp4", "report.html")


def locate(
    recording: Recording,
    locator: Locator,
    out: Path,
    title: str,
    video: bool = True,
    gain: float = DEFAULT_GAIN,
    other_inputs: Sequence[Path] = (),
) -> Counter[str]:
    """Returns how many frames were seen, unsure, predicted and without a needle."""

    def steps() -> Iterator[tuple[Frame, Result]]:
        locator.reset()
        for index, frame in enumerate(recording):
            try:
                yield frame, locator.update(frame.pixels, frame.time_s, frame.steered, frame.steer_deg)
            except InputError as error:
                raise InputError(f"{title}, frame {index}: {error}") from error

    with staged_folder(out, (*recording.files, *other_inputs), OUTPUTS) as scratch:
        return write_results(steps(), recording.length, locator, scratch, title, video, gain)


def write_results(
    steps: Iterator[tuple[Frame, Result]],
    length: int | None,
    locator: Locator,
    folder: Path,
    title: str,
    video: bool = True,
    gain: float = DEFAULT_GAIN,
) -> Counter[str]:
    report = PlanarReport(title, locator.probe, locator.spacing_mm)
    with ExitStack() as files, progress_bar() as bar:
        write_row = files.enter_context(table_writer(folder / "needle.csv", needle_csv.COLUMNS))
        if video:
            from needlesight.io.video import VideoWriter

            movie = files.enter_context(VideoWriter(folder / "enhanced.mp4", 2 if locator.stills else 15))
        for index, (frame, result) in enumerate(counted(bar, steps, title, length)):
            write_row(needle_csv.result_row(index, result))
            shown = enhance(frame.pixels, result, gain)
            assert locator.region is not None
            report.add(frame, result, locator.region, shown)
            if video:
                movie.write(mark_tip(shown, result), frame.time_s)
    report.write(folder / "report.html")
    return report.counts


def result_folders(inputs: Sequence[Path], out: Path) -> list[Path]:
    """`out` itself for one input; else a folder each, numbered where names collide in any letter case."""
    if len(inputs) == 1:
        return [out]
    taken: dict[str, Path] = {}
    for source in inputs:
        name = stem = (source.resolve().name if source.is_dir() else source.stem) or "input"
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}-{copy}"
        taken[name.casefold()] = out / name
    return list(taken.values())
