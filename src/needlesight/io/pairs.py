"""Normal and steered frames, joined into pairs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording
from needlesight.core.scanner import MAX_STEER_DEG
from needlesight.io.needle_csv import read_steers


def paired(normal: Recording, steered: Recording, steer: float | Path) -> Recording:
    """Two recordings frame by frame, with one steer for all or a table of them."""
    uneven = InputError(f"{normal.files[0]} and {steered.files[0]} differ in length; pairs need as many of each")
    if normal.length and steered.length and normal.length != steered.length:
        raise uneven
    join = _joiner(steer, normal.length)

    def frames() -> Iterator[Frame]:
        for index, (one, other) in enumerate(zip_longest(normal, steered)):
            if one is None or other is None:
                raise uneven
            yield join(index, one, other)

    return replace(normal, frames=frames(), files=(*normal.files, *steered.files))


def alternating(recording: Recording, steered_first: bool, steer: float | Path) -> Recording:
    """One recording in which the two kinds take turns. A last normal frame stands alone; a steered one cannot."""
    join = _joiner(steer, recording.length and recording.length // 2)

    def frames() -> Iterator[Frame]:
        for index, turn in enumerate(zip_longest(recording.frames, recording.frames)):
            one, other = turn[::-1] if steered_first else turn
            if one is not None:
                yield one if other is None else join(index, one, other)

    return replace(
        recording, frames=frames(), length=recording.length and (recording.length + (not steered_first)) // 2
    )


def _joiner(steer: float | Path, length: int | None) -> Callable[[int, Frame, Frame], Frame]:
    steers = read_steers(steer) if isinstance(steer, Path) else {}

    def steer_of(index: int) -> float:
        if isinstance(steer, Path) and index not in steers:
            raise InputError(f"{steer} has no steer for frame {index}; frames count from 0")
        return steers[index] if isinstance(steer, Path) else steer

    for steer_deg in steers.values():
        if abs(steer_deg) > MAX_STEER_DEG:
            raise InputError(
                f"{steer} holds a steer of {steer_deg:g}; it must be within {MAX_STEER_DEG:g} degrees either way"
            )
    for index in range(length or 0):
        steer_of(index)
    return lambda index, one, other: replace(
        one, steered=other.pixels, steer_deg=steer_of(index), valid=one.valid and other.valid
    )
