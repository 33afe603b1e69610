"""A 640 × 480 frame from array to enhanced array, against the paper's network alone, in the same run.

python benchmarks/speed_2d.py
"""

import time
import warnings

import cv2
import numpy as np
import onnxruntime
import torch
from torch import nn
from torch.nn import functional

import needlesight as ns
from needlesight.sim.echo import Echo
from needlesight.sim.probe import Probe


def level(inputs, width):
    layers = [(nn.Conv2d(n, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()) for n in (inputs, width)]
    return nn.Sequential(*layers[0], *layers[1])


class PaperNetwork(nn.Module):
    """The U-Net of Gao et al. with its three heads. Its speed does not depend on its weights."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(level(n, width) for n, width in ((1, 4), (4, 8), (8, 16), (16, 32), (32, 64)))
        self.up = nn.ModuleList(level(3 * width, width) for width in (32, 16, 8))
        self.maps = nn.ModuleList(nn.Sequential(level(12, 4), nn.Conv2d(4, 1, 1), nn.Sigmoid()) for _ in range(2))
        self.presence = nn.Sequential(
            nn.MaxPool2d(2), nn.Flatten(), nn.Linear(4096, 8), nn.ReLU(), nn.Linear(8, 1), nn.Sigmoid()
        )

    def forward(self, x):
        skips = []
        for n, down in enumerate(self.down):
            skips.append(x := down(functional.max_pool2d(x, 2) if n else x))
        presence = self.presence(skips.pop())
        for up in (*self.up, nn.Identity()):
            x = up(torch.cat([functional.interpolate(x, scale_factor=2.0), skips.pop()], 1))
        return self.maps[0](x), self.maps[1](x), presence


def main():
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(PaperNetwork().eval(), (torch.zeros(1, 1, 256, 256),), verbose=False)
    paper_model, paper_input = program.model_proto.SerializeToString(), {"x": np.ones((1, 1, 256, 256), np.float32)}
    scanner = ns.SimulatedScanner(
        ns.Insertion(25, frames=150), Probe(51.2, 38.4), spacing_mm=0.08, echo=Echo(diffuse=0.3)
    )
    frames = list(iter(lambda: scanner.acquire(25), None))
    assert frames[0].pixels.shape == (480, 640)
    print("threads  input   paper ms  ours ms  99th pct  times as fast  frames with a needle")
    for threads in (1, 2):
        cv2.setNumThreads(threads)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        for pairs in (False, True):
            paper, ours, found = [], [], 0
            locator = ns.Locator(threads=threads)
            for _ in range(4):  # in turns, so that a busy spell slows both
                session = onnxruntime.InferenceSession(paper_model, options)
                for _ in frames:
                    start = time.perf_counter()
                    session.run(None, paper_input)
                    paper.append(time.perf_counter() - start)
                del session  # its threads would spin on
                for frame in frames:
                    steered = (frame.steered, frame.steer_deg) if pairs else ()
                    start = time.perf_counter()
                    ns.enhance(frame.pixels, result := locator.update(frame.pixels, frame.time_s, *steered))
                    ours.append(time.perf_counter() - start)
                    found += result.present
            theirs, median, slow = 1e3 * np.median(paper), 1e3 * np.median(ours), 1e3 * np.percentile(ours, 99)
            kind = "pair" if pairs else "single"
            times = f"{theirs:9.2f} {median:8.2f} {slow:9.2f} {theirs / median:14.1f}"
            print(f"{threads:7}  {kind:6} {times} {found / len(ours):21.0%}")


if __name__ == "__main__":
    main()
