"""Time and peak memory of `needlesight locate`, by a recording's length and by number of workers.

python benchmarks/scaling.py    (Linux; it writes about 3 GB of temporary files)
"""

import os
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pydicom
from peak_memory import seconds_and_megabytes
from pydicom.uid import UltrasoundMultiFrameImageStorage

import needlesight as ns
from needlesight.io.plus_writer import SequenceWriter
from needlesight.io.video import VideoWriter
from needlesight.sim.echo import Echo
from needlesight.sim.probe import Probe


def write_video(path, frames):
    with VideoWriter(path) as movie:
        for frame in frames:
            movie.write(frame.pixels)


def write_plus(path, frames):
    with SequenceWriter(path, 30) as sequence:
        for frame in frames:
            sequence.write(frame.pixels, ns.Frame(frame.pixels), ns.Result("none", 0))


def write_dicom(path, frames):
    made = pydicom.Dataset()
    made.SOPClassUID = UltrasoundMultiFrameImageStorage
    made.FrameTime = 33
    made.set_pixel_data(frames[0].pixels, "MONOCHROME2", 8)
    made.NumberOfFrames = len(frames)
    made.PixelData = b"".join(frame.pixels.tobytes() for frame in frames)
    made.save_as(path, enforce_file_format=True)


def run(*arguments, prefix=()):
    """Seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as out:
        locate = ["needlesight", "locate", *arguments, "--no-video", "--out", out]
        return seconds_and_megabytes(*prefix, *locate)


def main(folder):
    scanner = ns.SimulatedScanner(probe=Probe(51.2, 38.4), spacing_mm=0.08, echo=Echo(diffuse=0.3))
    insertion = list(iter(scanner.acquire, None))
    for name, write in (
        ("clip.mp4", write_video),
        ("clip.dcm", write_dicom),
        ("clip.igs.mha", write_plus),
    ):
        for length in (1000, 10_000):
            write(folder / name, list(islice(cycle(insertion), length)))
            seconds, megabytes = run(folder / name)
            print(f"{name:13} {length:6} frames {seconds:6.1f} s {megabytes:5.0f} MB", flush=True)
        (folder / name).unlink()
    clips = [folder / f"{n}.mp4" for n in range(8)]
    write_video(clips[0], list(islice(cycle(insertion), 1000)))
    for clip in clips[1:]:
        clip.hardlink_to(clips[0])
    one, _ = run(
        *clips, "--workers", "1", prefix=("taskset", "-c", str(min(os.sched_getaffinity(0))))
    )
    two, _ = run(*clips, "--workers", "2")
    print(
        f"8 clips of 1,000 frames: one worker on one core {one:.1f} s, "
        f"two on two {two:.1f} s, {one / two:.2f} times"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
