"""The 3D figures that are not a plain mean error.

python benchmarks/accuracy_3d.py stiffness
python benchmarks/accuracy_3d.py coverage CASE... [--tips]    folders with a truth.csv
python benchmarks/accuracy_3d.py classifier LABELS...         NAME.label.nrrd, each beside its NAME.nrrd
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import needlesight as ns
from needlesight.core.insertion import CHI2_95
from needlesight.sim.steerable import SteerableInsertion
from needlesight.spatial.segmentation import segment
from needlesight.workflows.track import track


def stiffness():
    errors = {"without the map": [], "with the map": []}
    for seed in range(12):
        insertion = SteerableInsertion(seed)
        trackers = [ns.Tracker(insertion.setup(with_map)) for with_map in (False, True)]
        for sample in insertion.robot:
            volume = insertion.volume(int(sample.time_s)) if sample.time_s in insertion.volume_times else None
            for tracker, own in zip(trackers, errors.values(), strict=True):
                tracker.update_robot(**vars(sample))
                if volume:
                    tip = tracker.update_volume(volume, sample.time_s).tip_mm
                    if sample.time_s - 1 in insertion.hidden:
                        own.append(np.linalg.norm(tip - insertion.tip_mm(sample.time_s)))
    for name, own in errors.items():
        print(f"{name}: mean {np.mean(own):.2f} mm, worst {max(own):.2f} mm, over {len(own)} volumes with no needle")


def coverage(cases, tips):
    """At each volume's time, which is when there is a truth: the robot's row just before it, and its own."""
    held = {"predicted": [], "seen": [], "lost": []}
    for case in cases:
        with tempfile.TemporaryDirectory() as out:
            source, sd = (case / "tips.csv", 0.4) if tips else (case / "volumes.csv", None)
            track(source, case / "setup.toml", case / "robot.csv", Path(out), tip_sd_mm=sd)
            rows = np.genfromtxt(Path(out, "tip.csv"), delimiter=",", names=True, dtype=None)
        for time_s, *truth, _ in np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1):
            for row in rows[np.abs(rows["time_s"] - time_s) < 1e-3]:
                miss = np.array([row[f"{axis}_mm"] for axis in "xyz"]) - truth
                covariance = [[row["cov_" + "".join(sorted(a + b))] for a in "xyz"] for b in "xyz"]
                held[row["state"]].append(miss @ np.linalg.solve(covariance, miss) < CHI2_95)
    held["all"] = [one for each in held.values() for one in each]
    print(", ".join(f"{state} {np.mean(each):.1%} of {len(each)}" for state, each in held.items() if each))


def classifier(labels):
    """The scale is unknown, so the tube's radius is the default's 7.5 voxels, around a parabola through the labels."""
    for path in labels:
        volume, truth = ns.read_volume(str(path).replace(".label", "")), ns.read_volume(path).voxels > 0
        points = volume.to_mm(np.argwhere(truth)[:, ::-1])
        along = points @ np.linalg.svd(points - points.mean(0), full_matrices=False)[2][0]
        line = np.vander(np.linspace(along.min(), along.max(), 12), 3) @ np.polyfit(along, points, 2)
        scores = []
        for method in ("profile", "paper"):
            found = segment(volume.around(line, 1e4), line, ns.Settings(method, 7.5 * volume.spacing.min()))
            labelled, classed = truth[tuple(found.tube.indices.T[::-1])], found.mixture.is_needle(found.tube.values)
            both = (labelled & classed).sum()
            scores.append(f"{method}: precision {both / classed.sum():.2f}, recall {both / labelled.sum():.2f}")
        print(path.name, *scores, sep="   ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=("stiffness", "coverage", "classifier"))
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--tips", action="store_true")
    args = parser.parse_args()
    if args.figure == "stiffness":
        stiffness()
    elif args.figure == "coverage":
        coverage(args.paths, args.tips)
    else:
        classifier(args.paths)
