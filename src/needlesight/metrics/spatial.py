"""3D errors of the tip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needlesight.metrics.statistics import Figure, mean_over


@dataclass(frozen=True)
class TipError:
    """The estimate that stood at one true position's time."""

    case: str
    time_s: float
    visible: bool | None  # as the truth has it
    state: str
    miss_mm: np.ndarray  # estimate less truth, in LPS
    in_region: bool  # the stated 95% region holds the truth

    @property
    def distance_mm(self) -> float:
        return float(np.linalg.norm(self.miss_mm))


@dataclass(frozen=True)
class Spread:
    mean: Figure
    deviation: float
    least: float
    most: float


def summarise(errors: Sequence[TipError]) -> dict[str, Spread]:
    """Unsigned errors. Times at which the needle was lost are counted with the rest, and apart."""

    def spread(chosen: Sequence[TipError], axis: int | None = None) -> Spread:
        values = np.array([error.distance_mm if axis is None else abs(error.miss_mm[axis]) for error in chosen])
        mean = mean_over(values, [error.case for error in chosen])
        return Spread(mean, float(values.std()), float(values.min()), float(values.max()))

    groups = {
        "in all": errors,
        "needle visible": [error for error in errors if error.visible],
        "needle hidden": [error for error in errors if error.visible is False],
        "reported lost": [error for error in errors if error.state == "lost"],
    }
    axes = {name: spread(errors, axis) for axis, name in enumerate("xyz")}
    return axes | {name: spread(chosen) for name, chosen in groups.items() if chosen}


def coverage(errors: Sequence[TipError]) -> Figure:
    return mean_over([error.in_region for error in errors], [error.case for error in errors])
