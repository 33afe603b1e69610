"""A 640 × 480 frame from array to enhanced array, against the paper's network alone, in the same run.

python benchmarks/frame_speed.py
"""

import logging
import time
import warnings

import cv2
import numpy as np
import onnxruntime
import torch

import needlesight as ns
from needlesight.learn.paper_network import PaperNetwork
from needlesight.sim.echo import Echo
from needlesight.sim.probe import Probe


def main():
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(PaperNetwork().eval(), (torch.zeros(1, 1, 256, 256),), verbose=False)
    paper_model, paper_input = program.model_proto.SerializeToString(), {"image": np.ones((1, 1, 256, 256), np.float32)}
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
