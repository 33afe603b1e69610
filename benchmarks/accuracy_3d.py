"""The 3D figures that `needlesight evaluate` does not give.

python benchmarks/accuracy_3d.py stiffness
python benchmarks/accuracy_3d.py classifier LABELS...    NAME.label.nrrd, each beside its NAME.nrrd
"""

import argparse
from pathlib import Path

import numpy as np

import needlesight as ns
from needlesight.sim.steerable import SteerableInsertion
from needlesight.spatial.segmentation import segment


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
    parser.add_argument("figure", choices=("stiffness", "classifier"))
    parser.add_argument("paths", type=Path, nargs="*")
    args = parser.parse_args()
    if args.figure == "stiffness":
        stiffness()
    else:
        classifier(args.paths)
