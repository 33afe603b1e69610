"""An endless stream of batches: simulated and recorded frames, and the user's labelled ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from needlesight.core import model
from needlesight.sim.augmentation import at_any_zoom, either_way_up, restyled, varied
from needlesight.sim.backgrounds import Backgrounds
from needlesight.sim.example import Example
from needlesight.sim.examples import Scenes, recorded_example, scanned_example
from needlesight.sim.noise import Rng, chance

# Shares of a batch.
_LABELLED = 0.25
_RECORDED_EMPTY = 0.18
_RECORDED_WITH_NEEDLE = 0.17

_HARDEST = 1 / 6  # of the backgrounds
_FROM_HARDEST = 0.5  # of the recorded frames
_REUSE_POOL = 1500  # examples that wait to be shown again, once as many leave as join
_NO_NEEDLE_ENDS = (1, 1, 0, 0)  # any line will do, so long as it has a length to divide by
_NO_BACKGROUND = -1


class Batch(NamedTuple):
    """`Example`s as tensors, each with the batch as its first axis."""

    images: Tensor  # uint8, as (batch, 1, row, column)
    references: Tensor  # the same; the image itself, where there is no reference
    hints: Tensor
    ends: Tensor  # tip x, y and tail x, y, in the network's pixels
    sag: Tensor
    present: Tensor  # 0 or 1
    off_plane: Tensor  # 0 or 1
    backgrounds: Tensor  # each frame's `Example.background`, or -1


def collate(examples: Sequence[Example]) -> Batch:
    """Stack examples into a batch."""
    fields = zip(*map(_tensors, examples), strict=True)
    return Batch(*map(torch.stack, fields))


def _tensors(example: Example) -> Batch:
    """One example's share of a batch."""
    needle = example.needle
    has_reference = example.reference is not None
    reference = example.image if example.reference is None else example.reference
    ends = (*needle.tip, *needle.tail) if needle else _NO_NEEDLE_ENDS
    background = _NO_BACKGROUND if example.background is None else example.background
    return Batch(
        images=torch.from_numpy(example.image[None]),
        references=torch.from_numpy(reference[None]),
        hints=torch.from_numpy(model.hints(example.from_left, example.steer_deg, has_reference)),
        ends=torch.tensor(ends, dtype=torch.float32),
        sag=torch.tensor(example.sag, dtype=torch.float32),
        present=torch.tensor(needle is not None, dtype=torch.float32),
        off_plane=torch.tensor(example.off_plane, dtype=torch.float32),
        backgrounds=torch.tensor(background),
    )


class HardNegatives:
    """How much each background has lately looked like a needle. A run's processes share it."""

    def __init__(self, count: int) -> None:
        self._log_odds = torch.zeros(count).share_memory_()

    def update(self, backgrounds: Tensor, log_odds: Tensor) -> None:
        """Take in a batch's `backgrounds`, and the network's log odds of a needle in each frame."""
        backgrounds, log_odds = backgrounds.cpu(), log_odds.cpu()
        known = backgrounds != _NO_BACKGROUND
        index = backgrounds[known]
        self._log_odds[index] = (self._log_odds[index] + log_odds[known]) / 2

    def pick(self, rng: Rng) -> int:
        """The index of one of the hardest backgrounds."""
        count = max(round(_HARDEST * len(self._log_odds)), 1)
        hardest = self._log_odds.topk(count).indices
        return int(hardest[int(rng.integers(count))])


@dataclass(frozen=True)
class TrainingData:
    """All that a run learns from."""

    backgrounds: Backgrounds
    scenes: Scenes = "mixed"
    clips: Sequence[Sequence[Example]] = ()  # the user's labelled frames, by recording


class Batches(IterableDataset[Batch]):
    """Batches of `size` frames, without end.

    Simulating a frame costs half as much as learning from it, so most come round again in another
    look.
    """

    def __init__(
        self,
        data: TrainingData,
        seed: tuple[int, ...],
        size: int,
        hard_negatives: HardNegatives | None = None,
    ) -> None:
        self.data = data
        self.seed = seed
        self.size = size
        self.hard_negatives = hard_negatives

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        cv2.setNumThreads(0)
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        waiting: list[Example] = []
        labelled = round(_LABELLED * self.size) if self.data.clips else 0
        while True:
            batch = [self._labelled(rng) for _ in range(labelled)]
            while len(batch) < self.size:
                example = self._unlabelled(rng, waiting)
                if self.data.scenes == "mixed":
                    example = at_any_zoom(rng, example)
                example = restyled(rng, example)
                if self.data.backgrounds.may_turn:
                    example = either_way_up(rng, example)
                if example.is_fair:
                    batch.append(example)
            yield collate(batch)

    def _unlabelled(self, rng: Rng, waiting: list[Example]) -> Example:
        backgrounds, scenes = self.data.backgrounds, self.data.scenes
        recorded = backgrounds.sufficiency if scenes == "mixed" else 0
        if chance(rng, recorded * _RECORDED_EMPTY):
            return recorded_example(rng, backgrounds, self._background(rng), present=False)
        if chance(rng, len(waiting) / (len(waiting) + _REUSE_POOL)):
            return waiting.pop(rng.integers(len(waiting)))
        if chance(rng, recorded * _RECORDED_WITH_NEEDLE / (1 - _RECORDED_EMPTY)):
            example = recorded_example(rng, backgrounds, self._background(rng), present=True)
        else:
            example = scanned_example(rng, backgrounds, scenes)
        waiting.append(example)
        return example

    def _background(self, rng: Rng) -> int:
        if self.hard_negatives and chance(rng, _FROM_HARDEST):
            return self.hard_negatives.pick(rng)
        return self.data.backgrounds.pick(rng)

    def _labelled(self, rng: Rng) -> Example:
        """A long recording shows more than a short one, but not in step with its length."""
        weights = np.sqrt([len(clip) for clip in self.data.clips])
        clip = self.data.clips[rng.choice(len(weights), p=weights / weights.sum())]
        example = clip[int(rng.integers(len(clip)))]
        return varied(rng, at_any_zoom(rng, example))
