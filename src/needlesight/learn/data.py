"""An endless stream of simulated batches."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from needlesight.core import model
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.examples import Example, random_example


class Batch(NamedTuple):
    images: Tensor
    hints: Tensor
    ends: Tensor
    present: Tensor


def collate(examples: list[Example]) -> Batch:
    ends = [(*e.needle.tip, *e.needle.tail) if e.needle else (1, 1, 0, 0) for e in examples]
    return Batch(
        torch.from_numpy(np.stack([e.image for e in examples])[:, None]),
        torch.from_numpy(np.stack([model.hints(e.from_left, e.steer_deg) for e in examples])),
        torch.tensor(ends, dtype=torch.float32),
        torch.tensor([e.needle is not None for e in examples], dtype=torch.float32),
    )


class SimulatedBatches(IterableDataset[Batch]):
    """Simulating a frame costs about as much as learning from it, so most come round again later, mirrored."""

    def __init__(self, backgrounds: Backgrounds, seed: tuple[int, ...], size: int) -> None:
        self.backgrounds, self.seed, self.size = backgrounds, seed, size

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        cv2.setNumThreads(0)
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        waiting: list[Example] = []
        while True:
            batch = [waiting.pop(rng.integers(len(waiting))) for _ in range(min(self.size // 2, len(waiting) // 128))]
            while len(batch) < self.size:
                batch.append(example := random_example(rng, self.backgrounds))
                if example.steer_deg is None:
                    waiting.append(example.mirrored())
            yield collate(batch)
