"""GDCM's JPEG decoders, in a process of their own: on a damaged stream they abort, which no `except` can catch."""

import contextlib
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_idle: list[subprocess.Popen[bytes]] = []  # kept, since a series of single frames would otherwise start one for each


def pictures_from_gdcm(path: Path) -> Iterator[np.ndarray]:
    """Raises EOFError where the decoder gave up."""
    pipe = subprocess.PIPE
    try:
        child = _idle.pop()
    except IndexError:
        child = subprocess.Popen([sys.executable, "-m", __name__], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert child.stdin and child.stdout
    done = False
    try:
        child.stdin.write(json.dumps(str(path.resolve())).encode() + b"\n")
        child.stdin.flush()
        while not done:
            size, last = json.loads(child.stdout.readline() or "[0, false]")
            picture = np.load(io.BytesIO(child.stdout.read(size)))
            if done := last:
                _idle.append(child)
            yield picture
    finally:
        if not done:
            with contextlib.suppress(OSError), child:
                child.kill()


def _decode_on_request() -> None:
    from pydicom import dcmread
    from pydicom.pixels import iter_pixels

    for line in sys.stdin:
        path = json.loads(line)
        length = int(dcmread(path, stop_before_pixels=True).get("NumberOfFrames") or 1)
        pictures = iter_pixels(path)
        for index in range(length):
            np.save(packed := io.BytesIO(), next(pictures))
            sys.stdout.buffer.write(
                json.dumps([packed.tell(), index == length - 1]).encode() + b"\n" + packed.getvalue()
            )
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _decode_on_request()
