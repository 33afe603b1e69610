"""Which edge of an image the probe is on, by a small network of its own."""

import functools
from pathlib import Path

import numpy as np

from needlesight.core import model
from needlesight.core.needle import Edge
from needlesight.planar.model_file import ModelFile
from needlesight.planar.preprocessing import shrink

SHIPPED_EDGE_MODEL = Path(__file__).with_name("probe_edge.onnx")
# Log odds against each of `model.EDGES`. Most images have the probe on top, and few at a side.
# The bottom's makes the fewest errors on simulated and held-out frames, if one in seven is there.
_PRIOR = np.array([0.0, 4.0, 2.0, 4.0])
_DECISIVE_LOG_ODDS = 6.0


@functools.cache
def _shipped() -> ModelFile:
    return ModelFile(SHIPPED_EDGE_MODEL, threads=1)


def edge_scores(image: np.ndarray, file: ModelFile | None = None) -> np.ndarray:
    """The log probability of each of `model.EDGES`, as the mean over a grey image's four turns."""
    network = (file or _shipped()).network
    small = shrink(image, model.EDGE_SIZE)
    scores = []
    for turns in range(len(model.EDGES)):
        (turned_scores,) = network.run(["edges"], np.rot90(small, turns).copy())
        scores.append(np.roll(turned_scores, turns))
    return np.mean(scores, 0)


def likeliest_edge(scores: np.ndarray) -> Edge:
    """The edge that `edge_scores` points to, given how common each is."""
    return model.EDGES[int((scores - _PRIOR).argmax())]


def is_decisive(scores: np.ndarray) -> bool:
    """Whether one edge is so much the likeliest that further frames would not change it."""
    second, first = np.sort(scores - _PRIOR)[-2:]
    return bool(first - second > _DECISIVE_LOG_ODDS)
