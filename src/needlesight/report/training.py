"""A training run's curves, and its before-and-after table."""

from collections.abc import Mapping, Sequence

import numpy as np

from needlesight.metrics.planar import Outcome, compare
from needlesight.report.evaluation import COUNT_HEADS, counts
from needlesight.report.page import Section, new_figure, plot, tidy

HELD_OUT, TRAINED_ON, SIMULATED = "Held-out clips", "Training clips", "Simulated frames"


def curves(losses: Mapping[str, Sequence[tuple[int, float]]]) -> Section:
    figure = new_figure((9, 1 + 2 * len(losses)))
    for (axes,), (name, points) in zip(
        figure.subplots(len(losses), sharex=True, squeeze=False), losses.items(), strict=True
    ):
        axes.plot(*np.array(points).T, ".-", color="#27557d", linewidth=1, markersize=3)
        tidy(axes, name)
    axes.set_xlabel("frames")
    return Section("Training", [[plot(figure, "Each point is a mean over at most 20 batches.")]])


def before_and_after(sets: Mapping[str, tuple[Sequence[Outcome], Sequence[Outcome]]], before: str) -> Section:
    table: list[list[object]] = [["", "Model", *COUNT_HEADS]]
    for name, (old, new) in sets.items():
        table += [[name, before, *counts(old)], ["", "new", *counts(new)]]
    return Section("Before and after", [], _verdict(sets), table)


def _verdict(sets: Mapping[str, tuple[Sequence[Outcome], Sequence[Outcome]]]) -> str:
    name = HELD_OUT if HELD_OUT in sets else SIMULATED
    old, new = sets[name]
    change = compare(new, old)
    failures = f"it fails on {sum(o.failed for o in new)} frames, against {sum(o.failed for o in old)}"
    if change.mended <= change.broken:
        verdict = f"The new model is no better on the {name.lower()}: {failures}."
    else:
        chance = " That could be chance." if (change.p_frames or 1) > 0.05 else ""
        verdict = f"The new model is better on the {name.lower()}: {failures}.{chance}"
    wrong = [sum(o.verdict in ("wrong", "false alarm") for o in each) for each in (old, new)]
    if wrong[1] > wrong[0]:
        verdict += f" It claims more tips in the wrong place: {wrong[1]} against {wrong[0]}."
    if TRAINED_ON in sets and name != HELD_OUT:
        verdict += " No recording was held out, so this cannot show whether it is better on your scanner."
    return verdict
