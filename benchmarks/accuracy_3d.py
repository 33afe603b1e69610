"""The 3D figures that `needlesight evaluate` does not give.

python benchmarks/accuracy_3d.py stiffness
python benchmarks/accuracy_3d.py deformation
python benchmarks/accuracy_3d.py in-plane
python benchmarks/accuracy_3d.py predict CASES...       folders as `needlesight evaluate` takes them
python benchmarks/accuracy_3d.py clock CASES...
python benchmarks/accuracy_3d.py classifier LABELS...   NAME.label.nrrd, each beside its NAME.nrrd
python benchmarks/accuracy_3d.py shape LABELS...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import needlesight as ns
from needlesight.core.insertion import CHI2_95
from needlesight.io.track_csv import read_truth
from needlesight.sim.steerable import SteerableInsertion
from needlesight.spatial.line_search import find_line
from needlesight.spatial.segmentation import Segmentation
from needlesight.workflows.track import Case

AHEAD_MM = 20
RHYTHM_LEARNT_S = 8  # two breaths
TUBE_RADIUS_VOXELS = 7.5  # the default's, at 0.4 mm
FOUND_WITHIN_VOXELS = 2
SAME_TIME_S = 1e-3


def summary(pairs):
    """Of (estimate, true tip)."""
    errors_mm = []
    held = []
    for estimate, true_tip_mm in pairs:
        miss = estimate.tip_mm - true_tip_mm
        errors_mm.append(np.linalg.norm(miss))
        held.append(miss @ np.linalg.solve(estimate.covariance, miss) < CHI2_95)
    return (
        f"mean {np.mean(errors_mm):.2f} mm, worst {max(errors_mm):.2f} mm, "
        f"95% region holds {np.mean(held):.1%} of {len(pairs)}"
    )


def followed(insertion, setup):
    """At each of the robot's samples: what the scanner showed then, the estimate and the truth."""
    tracker = ns.Tracker(setup)
    for sample in insertion.robot:
        estimate = tracker.update_robot(**vars(sample))
        shown = "between volumes"
        if sample.time_s in insertion.volume_times:
            estimate = tracker.update_volume(insertion.volume(int(sample.time_s)), sample.time_s)
            shown = "hidden" if sample.time_s - 1 in insertion.hidden else "visible"
        yield shown, estimate, insertion.tip_mm(sample.time_s)


def stiffness():
    """While the needle is hidden, in simulated tissue of two layers."""
    for name, with_map in ("without the map", False), ("with the map", True):
        pairs = []
        for seed in range(12):
            insertion = SteerableInsertion(seed)
            rows = followed(insertion, insertion.setup(with_map))
            pairs += [(estimate, tip) for shown, estimate, tip in rows if shown == "hidden"]
        print(f"{name}: {summary(pairs)}")


def deformation():
    """Breathing of 3 mm that varies by 20% from place to place, from the second volume on."""
    groups = {"visible": [], "hidden": [], "between volumes": []}
    for seed in range(2, 6):
        insertion = SteerableInsertion(seed, breathing_mm=3, deformation=0.2)
        for shown, estimate, tip in followed(insertion, insertion.setup()):
            if estimate.time_s > (RHYTHM_LEARNT_S if shown == "between volumes" else 1):
                groups[shown].append((estimate, tip))
    for name, pairs in groups.items():
        print(f"{name}: {summary(pairs)}")


def in_plane():
    """A probe along a straight needle in the 2D simulator, pushed by a robot that slips.

    The set-up is a little off in the plane. The truth lies in the plane.
    """
    groups = {"seen": [], "every frame": []}
    for seed, angle_deg in enumerate((15, 20, 25, 30, 35, 40)):
        rng = np.random.default_rng(seed)
        insertion = ns.Insertion(angle_deg, frames=150)
        scanner = ns.SimulatedScanner(insertion, seed=seed)
        axes = scanner.spacing_mm * np.eye(3)[:, :2]
        tracker = None
        for _ in range(100):  # the push, without the withdrawal
            frame = scanner.acquire(None)
            if scanner.truth is None:
                continue
            tip_mm = axes @ scanner.truth.tip
            if tracker is None:
                entry_mm = tip_mm
                direction = (*scanner.truth.direction, 0)
                setup = ns.Setup(entry_mm + np.append(rng.normal(0, 0.7, 2), 0), direction)
                tracker = ns.Tracker(setup, locator=ns.Locator(probe="top"))
            tracker.update_robot(frame.time_s, 1.05 * (tip_mm - entry_mm) @ direction, 0)
            estimate = tracker.update_slice(ns.Slice(frame.pixels, np.zeros(3), axes), frame.time_s)
            groups["every frame"].append((estimate, tip_mm))
            if estimate.state == "seen":
                groups["seen"].append((estimate, tip_mm))
    for name, pairs in groups.items():
        print(f"{name}: {summary(pairs)}")


def predict(*folders):
    """From each seen tip, along the moves that the robot went on to make."""
    pairs = []
    for folder in folders:
        case = Case(folder / "volumes.csv", folder / "setup.toml", folder / "robot.csv")
        times_s = np.array([sample.time_s for sample in case.samples])
        axes = np.array([(sample.pushed_mm, sample.spun_deg) for sample in case.samples])
        truths = read_truth(folder / "truth.csv")
        true_rows = times_s.searchsorted([truth.time_s - SAME_TIME_S for truth in truths])
        for row in case.steps():
            now = times_s.searchsorted(row.estimate.time_s - SAME_TIME_S)
            far_enough = np.flatnonzero(axes[true_rows, 0] >= axes[now, 0] + AHEAD_MM)
            if row.estimate.state == "seen" and len(far_enough):
                goal = far_enough[0]
                moves = np.diff(axes[now : true_rows[goal] + 1], axis=0)
                pairs.append((case.tracker.predict(moves)[-1], truths[goal].tip_mm))
    print(f"At least {AHEAD_MM} mm ahead: {summary(pairs)}")


def clock(*folders):
    """In how many cases a small error of the robot's clock is corrected, or warned of."""
    with tempfile.TemporaryDirectory() as scratch:
        setup = Path(scratch, "setup.toml")
        for error_s in (-2, -1.5, -1, 0, 1, 1.5, 2):
            noticed = 0
            for folder in folders:
                given = (folder / "setup.toml").read_text()
                setup.write_text(f"{given}robot_clock_offset_s = {error_s}\n")
                case = Case(folder / "volumes.csv", setup, folder / "robot.csv")
                list(case.steps())
                corrected = case.tracker.alignment.clock_offset_s != error_s
                noticed += corrected or case.clock_error_s != 0
            print(f"{error_s:+.1f} s: noticed in {noticed} of {len(folders)}")


def labelled(path):
    """A volume, the mask of its catheter, and points on a parabola through that."""
    volume = ns.read_volume(str(path).replace(".label", ""))
    mask = ns.read_volume(path).voxels > 0
    points = volume.to_mm(np.argwhere(mask)[:, ::-1])
    along = points @ np.linalg.svd(points - points.mean(0), full_matrices=False).Vh[0]
    steps = np.linspace(along.min(), along.max(), 12)
    return volume, mask, np.vander(steps, 3) @ np.polyfit(along, points, 2)


def classifier(*labels):
    """The voxels classed as needle against the labelled ones, in a tube around those."""
    for path in labels:
        volume, mask, axis = labelled(path)
        scores = []
        for method in ("profile", "paper"):
            settings = ns.Settings(method, TUBE_RADIUS_VOXELS * volume.spacing.min())
            found = Segmentation(volume.as_float32(), axis, settings)
            is_catheter = mask[found.tube.mask]
            is_classed = found.mixture.is_needle(found.tube.values)
            precision = is_catheter[is_classed].mean()
            recall = is_classed[is_catheter].mean()
            scores.append(f"{method}: precision {precision:.2f}, recall {recall:.2f}")
        print(path.name, *scores, sep="   ")


def shape(*labels):
    """The line found with no entry, against the labelled axis. The beam runs along k."""
    found = 0
    for path in labels:
        volume, _, axis = labelled(path)
        line = find_line(volume, ns.Setup(beam_direction=volume.axes[:, 2]))
        if line is None:
            print(f"{path.name}: no line")
            continue
        line_voxels, axis_voxels = volume.to_index(line.points_mm), volume.to_index(axis)
        to_axis = KDTree(axis_voxels).query(line_voxels)[0].mean()
        to_line = KDTree(line_voxels).query(axis_voxels)[0].mean()
        found += max(to_axis, to_line) <= FOUND_WITHIN_VOXELS
        print(f"{path.name}: {to_axis:.1f} voxels from line to axis, {to_line:.1f} the other way")
    print(f"{found} of {len(labels)} within {FOUND_WITHIN_VOXELS} voxels both ways, on average")


if __name__ == "__main__":
    functions = stiffness, deformation, in_plane, predict, clock, classifier, shape
    figures = {function.__name__.replace("_", "-"): function for function in functions}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("figure", choices=figures)
    parser.add_argument("paths", type=Path, nargs="*")
    arguments = parser.parse_args()
    figures[arguments.figure](*arguments.paths)
