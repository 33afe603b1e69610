"""Simulated insertions, written as labelled clips and 3D cases."""

import json
from dataclasses import asdict, astuple
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.staging import require_empty, staged_folder
from needlesight.io.images import write_image
from needlesight.io.needle_csv import LABEL_COLUMNS, STEER_COLUMNS, label_row
from needlesight.io.nrrd import write_nrrd
from needlesight.io.setup import write_setup
from needlesight.io.table import table_writer, write_table
from needlesight.io.track_csv import COMMAND_COLUMNS, ROBOT_COLUMNS, TIPS_COLUMNS
from needlesight.io.volumes import LISTING_COLUMNS
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.procedure import ProcedureScanner, random_procedure
from needlesight.sim.scanner import CONVEX, LINEAR, Insertion, SimulatedScanner
from needlesight.sim.steerable import SteerableInsertion
from needlesight.workflows.backgrounds import load_backgrounds
from needlesight.workflows.progress import counted, progress_bar

# How far a found tip may be from its label. A convex probe's pixels are coarser.
_LINEAR_TOLERANCE_MM = 1
_CONVEX_TOLERANCE_MM = 3


def simulate_clip(
    out: Path,
    insertion: Insertion,
    *,
    convex: bool,
    steer_deg: float | None,
    backgrounds: Path | None,
    seed: int,
) -> None:
    """Write a folder of labelled frames, or with a steer, of normal and steered pairs."""
    require_empty(out)
    tissue = _upright_tissue(backgrounds)
    scanner = SimulatedScanner(
        insertion, CONVEX if convex else LINEAR, seed=seed, backgrounds=tissue
    )
    if steer_deg is not None and scanner.steer_range.nearest(steer_deg) != steer_deg:
        limit_deg = scanner.steer_range.limit_deg
        raise InputError(f"the steer must be within {limit_deg:g} degrees, got {steer_deg}")
    folders = ["frames"] if steer_deg is None else ["normal", "steered"]
    with staged_folder(out) as scratch, progress_bar() as bar:
        for name in folders:
            (scratch / name).mkdir()
        with table_writer(scratch / "labels.csv", LABEL_COLUMNS) as write_label:
            frames = iter(lambda: scanner.acquire(steer_deg), None)
            for index, frame in enumerate(counted(bar, frames, "Simulating", insertion.frames)):
                for name, pixels in zip(folders, (frame.pixels, frame.steered), strict=False):
                    assert pixels is not None
                    write_image(scratch / name / f"{index:04d}.png", pixels)
                write_label(label_row(index, scanner.truth))
        if steer_deg is not None:
            write_table(
                scratch / "steer.csv", STEER_COLUMNS, enumerate([steer_deg] * insertion.frames)
            )
        _write_about(
            scratch, scanner, _CONVEX_TOLERANCE_MM if convex else _LINEAR_TOLERANCE_MM, seed
        )


def simulate_procedure(out: Path, backgrounds: Path | None, seed: int) -> int:
    """Write a labelled video, and a manifest with its scale, its target and its true measures.

    Returns the number of frames.
    """
    from needlesight.io.video import VideoWriter  # slow to import

    require_empty(out)
    procedure = random_procedure(seed)
    scanner = ProcedureScanner(procedure, seed=seed, backgrounds=_upright_tissue(backgrounds))
    with staged_folder(out) as scratch, progress_bar() as bar:
        with (
            VideoWriter(scratch / "clip.mp4") as movie,
            table_writer(scratch / "labels.csv", LABEL_COLUMNS) as write_label,
        ):
            frames = counted(bar, iter(scanner.acquire, None), "Simulating", procedure.frames)
            for index, frame in enumerate(frames):
                movie.write(frame.pixels, frame.time_s)
                write_label(label_row(index, scanner.truth))
        _write_about(scratch, scanner, _LINEAR_TOLERANCE_MM, seed)
        target = " ".join(map(str, scanner.target))
        row = {"file": "clip.mp4", "spacing": scanner.spacing_mm, "target": target}
        measures = asdict(procedure.measures())
        row |= {f"true_{name}": value for name, value in measures.items() if value is not None}
        write_table(scratch / "manifest.csv", list(row), [row.values()])
    return procedure.frames


def _write_about(folder: Path, scanner: SimulatedScanner, tolerance_mm: float, seed: int) -> None:
    about = {
        "stills": False,
        "side": scanner.insertion.side,
        "spacing_mm": [scanner.spacing_mm] * 2,
        "tolerance_px": round(tolerance_mm / scanner.spacing_mm, 1),
        "labelled_by": "simulation",
        "source": f"needlesight simulate, seed {seed}",
    }
    (folder / "clip.json").write_text(json.dumps(about, indent=1) + "\n")


def simulate_volumes(out: Path, insertion: SteerableInsertion) -> None:
    """Write a 3D case: volumes, the robot's log, the set-up and the true tips."""
    require_empty(out)
    setup = insertion.setup(with_stiffness=True)
    times = insertion.volume_times
    files = {time_s: f"volumes/{time_s:04d}.nrrd" for time_s in times}
    with staged_folder(out) as scratch, progress_bar() as bar:
        (scratch / "volumes").mkdir()
        for time_s in counted(bar, times, "Simulating", len(times)):
            write_nrrd(scratch / files[time_s], insertion.volume(time_s))
        write_table(scratch / "volumes.csv", LISTING_COLUMNS, files.items())
        robot_columns = (*ROBOT_COLUMNS, *COMMAND_COLUMNS)
        write_table(scratch / "robot.csv", robot_columns, map(astuple, insertion.robot))
        truth = (
            (time_s, *insertion.tip_mm(time_s).round(4), int(time_s - 1 not in insertion.hidden))
            for time_s in times
        )
        write_table(scratch / "truth.csv", (*TIPS_COLUMNS, "visible"), truth)
        write_nrrd(scratch / "stiffness.nrrd", insertion.stiffness_map())
        vectors = ("entry_mm", "direction", "bend_direction", "beam_direction")
        write_setup(
            scratch / "setup.toml",
            **{name: getattr(setup, name).round(4).tolist() for name in vectors},
            stiffness_kpa="stiffness.nrrd",
            curvature_per_kpa=setup.curvature_per_kpa,
        )


def _upright_tissue(folder: Path | None) -> Backgrounds:
    """Training turns some tissue on its side, where `locate` would take the probe to be too."""
    backgrounds = load_backgrounds(folder)
    backgrounds.keep_upright()
    return backgrounds
