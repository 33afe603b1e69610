"""An endless stream of batches: simulated frames, mixed with the user's labelled ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from needlesight.core import model
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.examples import Example, Scenes, random_example, varied
from needlesight.sim.noise import Rng

_LABELLED = 0.25  # of a batch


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


@dataclass(frozen=True)
class Lessons:
    """All that a run learns from."""

    backgrounds: Backgrounds
    scenes: Scenes = "mixed"
    clips: Sequence[Sequence[Example]] = ()  # the user's labelled frames, by recording


class Batches(IterableDataset[Batch]):
    """Simulating a frame costs about as much as learning from it, so most come round again later, mirrored."""

    def __init__(self, lessons: Lessons, seed: tuple[int, ...], size: int) -> None:
        self.lessons, self.seed, self.size = lessons, seed, size

    def __iter__(self) -> Iterator[Batch]:
        worker, lessons = get_worker_info(), self.lessons
        cv2.setNumThreads(0)
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        waiting: list[Example] = []
        while True:
            batch = [self._labelled(rng) for _ in range(round(_LABELLED * self.size) if lessons.clips else 0)]
            again = min((self.size - len(batch)) // 2, len(waiting) // 128)
            batch += [waiting.pop(rng.integers(len(waiting))) for _ in range(again)]
            while len(batch) < self.size:
                batch.append(example := random_example(rng, lessons.backgrounds, lessons.scenes))
                if lessons.scenes == "mixed" and example.steer_deg is None and len(waiting) < 4000:
                    waiting.append(example.mirrored())
            yield collate(batch)

    def _labelled(self, rng: Rng) -> Example:
        """A long recording shows more than a short one, but not in step with its length."""
        weights = np.sqrt([len(clip) for clip in self.lessons.clips])
        clip = self.lessons.clips[rng.choice(len(weights), p=weights / weights.sum())]
        return varied(rng, clip[int(rng.integers(len(clip)))])
