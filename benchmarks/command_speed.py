"""Whole commands against what they cannot avoid: importing, decoding, encoding, reading.

python benchmarks/command_speed.py [MINUTES]    of each video; default 1
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from peak_memory import seconds_and_megabytes
from volume_speed import cube

import needlesight as ns
from needlesight.io.images import write_image
from needlesight.io.nrrd import write_nrrd
from needlesight.io.video import VideoWriter
from needlesight.sim.echo import Echo
from needlesight.sim.overlay import draw_overlay
from needlesight.sim.probe import Probe
from needlesight.sim.steerable import SteerableInsertion
from needlesight.workflows.simulate import simulate_volumes
from needlesight.workflows.track import Case


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command(*arguments, repeats=1):
    return seconds(
        lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL), repeats
    )


def show(name, took, yardstick, other, goal=None):
    aim = f" (goal: at most {goal})" if goal else ""
    print(
        f"{name:38} {took:7.3f} s = {took / other:5.2f} × {yardstick}, {other:.3f} s{aim}",
        flush=True,
    )


def start_up(folder, frames):
    write_image(still := folder / "still.png", frames[len(frames) // 2])
    numpy = command(sys.executable, "-c", "import numpy", repeats=9)
    show("--help", command("needlesight", "--help", repeats=9), "importing NumPy", numpy, 2)
    took = command("needlesight", "locate", still, "--out", folder / "out", repeats=5)
    show("one still, command to report", took, "importing NumPy", numpy, 10)


def on_screen(frames):
    screen = np.full((1080, 1920), 20, np.uint8)
    draw_overlay(screen[:, :380], np.random.default_rng(1))
    for frame in frames:
        screen[120:960, 420:1540] = cv2.resize(frame, (1120, 840))
        yield screen.copy()


def write_video(path, frames):
    with VideoWriter(path, 30) as movie:
        for pixels in frames:
            movie.write(pixels)


def video(folder, name, frames, count):
    path = folder / "clip.mp4"
    write_video(path, islice(cycle(frames), count))
    decoding = seconds(lambda: sum(1 for _ in ns.open(path)))
    copying = seconds(lambda: write_video(folder / "copy.mp4", (f.pixels for f in ns.open(path))))
    locate = ("needlesight", "locate", path, "--out", folder / "out")
    print(f"{count} frames of {name}")
    show("  locate --no-video", command(*locate, "--no-video"), "decoding alone", decoding)
    took, megabytes = seconds_and_megabytes(*locate)
    show(f"  locate, in {megabytes:.0f} MB", took, "decoding and encoding alone", copying, 2.5)


def volumes(folder):
    simulate_volumes(case := folder / "case", insertion := SteerableInsertion(seconds=30))
    for side in (None, 400):
        for time_s in insertion.volume_times if side else ():
            large = cube(insertion.volume(time_s), side, insertion.tip_mm(15))
            write_nrrd(case / "volumes" / f"{time_s:04d}.nrrd", large)
        inputs = case, case / "setup.toml", case / "robot.csv"
        observations = Case(*inputs).observations
        reading = seconds(
            lambda observations=observations: sum(
                np.array(each.read().voxels).size for each in observations
            ),
            3,
        )
        tracking = seconds(
            lambda inputs=inputs: sum(step.measured for step in Case(*inputs).steps()), 3
        )
        shape = " × ".join(map(str, observations[0].read().voxels.shape))
        show(f"track, {len(observations)} of {shape}", tracking, "reading them", reading, 2)
    took = command(
        "needlesight",
        "track",
        case,
        "--setup",
        inputs[1],
        "--robot",
        inputs[2],
        "--out",
        folder / "3d",
    )
    show("  with start-up and report", took, "reading them", reading)


def main(minutes=1.0):
    scanner = ns.SimulatedScanner(
        ns.Insertion(frames=300), Probe(51.2, 38.4), spacing_mm=0.08, echo=Echo(diffuse=0.3)
    )
    frames = [frame.pixels for frame in iter(scanner.acquire, None)]
    with tempfile.TemporaryDirectory() as scratch:
        start_up(folder := Path(scratch), frames)
        video(folder, "640 × 480", frames, round(1800 * minutes))
        video(folder, "a 1080p screen", list(on_screen(frames)), round(1800 * minutes))
        volumes(folder)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
