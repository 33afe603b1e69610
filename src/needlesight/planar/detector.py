"""The network on ONNX Runtime."""

import hashlib
from pathlib import Path

import numpy as np
import onnxruntime

from needlesight.core import model
from needlesight.core.errors import InputError
from needlesight.core.machine import usable_cores
from needlesight.core.needle import Needle
from needlesight.planar.decoding import Candidates, decode, pooled
from needlesight.planar.paper_decoding import paper_candidates

SHIPPED_MODEL = Path(__file__).with_name("needle.onnx")


class Detector:
    def __init__(self, path: str | Path | None = None, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, got {threads}")
        self.path = Path(path or SHIPPED_MODEL)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(usable_cores(), 2)
        options.log_severity_level = 4
        # Threads that spin on after a frame take the core that decoding or encoding needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        weights = self.path.read_bytes()
        self.name = f"{self.path.name} {hashlib.sha256(weights).hexdigest()[:12]}"
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(f"{self.path} is not an ONNX model") from error
        about = self._session.get_modelmeta().custom_metadata_map
        if about.get(model.FORMAT_KEY) != model.FORMAT:
            raise InputError(f"{self.path} is not a needlesight model of format {model.FORMAT}")
        self.kind = about.get(model.KIND_KEY, model.OURS)

    def look(
        self, image: np.ndarray, from_left: bool = False, steer_deg: float | None = None, known: Needle | None = None
    ) -> Candidates:
        """`known` is a needle, in the image's pixels, whose line is to be among the candidates."""
        if self.kind != model.OURS:
            maps, presence = self._session.run(["maps", "presence"], {"image": image[None, None]})
            return paper_candidates(maps[0, 0], maps[0, 1], presence.item())
        line = np.zeros((1, 4), np.float32)
        if known:
            middle = (model.SIZE - 1) / 2
            past = sum((at - middle) * step for at, step in zip(known.tip, known.direction, strict=True))
            line[0] = *known.behind_tip(past), *known.direction
        inputs = {"image": image[None, None], "hints": model.hints(from_left, steer_deg)[None], "known": line}
        lines, strips = self._session.run(["lines", "strips"], inputs)
        return Candidates(lines[0], strips[0])

    def look_twice(self, image: np.ndarray, from_left: bool) -> Candidates:
        """For a frame that has no earlier ones to lean on: a look-alike seldom passes in the mirror image too."""
        first = self.look(image, from_left)
        if self.kind != model.OURS or not 0.05 < decode(first).confidence < 0.98:
            return first
        return pooled(first, self.look(np.ascontiguousarray(image[:, ::-1])))
