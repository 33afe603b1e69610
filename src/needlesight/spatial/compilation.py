"""Saying that the tracker is being compiled, which Numba does once after each installation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numba.core import event
from numpy.typing import DTypeLike
from scipy import ndimage

from needlesight.core.insertion import Setup
from needlesight.core.volume import Volume
from needlesight.spatial.tracker import Tracker

_NOTICE = "Compiling the 3D tracker. This happens once after installing, and can take a minute"


class _FirstCompilation(event.Listener):
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say = say
        self._said = False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._said = True
            self._say(_NOTICE)

    def on_end(self, _: event.Event) -> None:
        """Numba's listeners need this method."""


@contextmanager
def announcing_compilation(say: Callable[[str], object]) -> Iterator[None]:
    """Call `say` with one sentence if the block has to compile anything, as that starts."""
    with event.install_listener("numba:compile", _FirstCompilation(say)):
        yield


def compile_tracker(say: Callable[[str], object]) -> None:
    """Compile the tracker now, or load it from Numba's cache, so that no live volume waits.

    `say` is called with one sentence if there is anything to compile.
    """
    with announcing_compilation(say):
        _track_example(np.uint8)
        _track_example(np.float32)


def _track_example(dtype: DTypeLike) -> None:
    """A few volumes of a needle in tissue that shifts take every compiled path for this type."""
    noise = np.random.default_rng(0).normal(60, 60, (48, 48, 48))
    tracker = Tracker(Setup(entry_mm=(9.6, 9.6, 0), direction=(0, 0, 1), beam_direction=(0, 1, 0)))
    for second, length in enumerate((16, 20, 24)):
        voxels = noise.copy()
        voxels[:length, 24, 24] += 1500
        voxels = ndimage.gaussian_filter(voxels, 1).clip(0, 255).astype(dtype)
        origin_mm = (2.0 * (second == 2), 0, 0)
        tracker.update_robot(second, 0.4 * length, 0.0)
        tracker.update_volume(Volume.from_array(voxels, 0.4, origin_mm), second)
