"""Reading in one thread while the caller works in another."""

import contextlib
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item], depth: int) -> Generator[Item, None, None]:
    """The same items, none of which may be None. An error comes where it would have, after all that precede it."""
    source = iter(items)
    with contextlib.ExitStack() as stack:
        stack.callback((reader := ThreadPoolExecutor(1)).shutdown, cancel_futures=True)
        coming = deque(reader.submit(next, source, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, source, None))
            yield item
