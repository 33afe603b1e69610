"""A summary of a stream that stays the same size however long the stream is."""

from typing import Generic, TypeVar

Item = TypeVar("Item")


class Sampler(Generic[Item]):
    """Keeps the best item of each of at most `size` equal stretches, merging neighbours as the stream grows."""

    def __init__(self, size: int) -> None:
        self._size, self._stretch, self._count = size, 1, 0
        self._kept: list[tuple[float, Item]] = []

    def add(self, item: Item, merit: float = 0.0) -> None:
        if self._count == self._size * self._stretch:
            self._kept = [max(self._kept[i : i + 2], key=lambda kept: kept[0]) for i in range(0, self._size, 2)]
            self._stretch *= 2
        if self._count // self._stretch == len(self._kept):
            self._kept.append((merit, item))
        elif merit > self._kept[-1][0]:
            self._kept[-1] = (merit, item)
        self._count += 1

    @property
    def items(self) -> list[Item]:
        return [item for _, item in self._kept]
