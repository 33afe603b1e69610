"""Networks to ONNX and back.

The file keeps every weight by name, so training can start from it. Nothing is pickled.
"""

import base64
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import onnx
import torch
from onnx import numpy_helper
from onnxscript import optimizer
from torch import Tensor, nn

from needlesight.core import model
from needlesight.core.errors import InputError
from needlesight.core.staging import staged_file
from needlesight.learn.network import Network


class Graph(NamedTuple):
    """What to trace: a fresh network on the CPU, example inputs by name, and its outputs' names."""

    network: nn.Module
    inputs: dict[str, Tensor]
    outputs: Sequence[str]


def blank_image(size: int = model.SIZE) -> Tensor:
    """An example of an image input."""
    return torch.zeros(1, 1, size, size, dtype=torch.uint8)


def save(
    trained: nn.Module, path: Path, kind: str, graph: Graph, refiner: Graph | None = None
) -> None:
    """Write a model file of one of `core.model`'s kinds. `trained` may be on any device."""
    _write(trained, path, kind, _traced(graph), _traced(refiner) if refiner else None)


def save_like(trained: Network, path: Path, start: onnx.ModelProto) -> None:
    """Write our network in the graphs of the model that it started from. Tracing is far slower."""
    metadata = {entry.key: entry.value for entry in start.metadata_props}
    refiner = onnx.load_from_string(base64.b64decode(metadata[model.REFINER_KEY]))
    _write(trained, path, model.OURS, start, refiner)


def load(path: Path) -> Network:
    """Our network, with the weights of a model file."""
    initializers = onnx.load(path).graph.initializer
    stored = {weight.name: torch.tensor(numpy_helper.to_array(weight)) for weight in initializers}
    network = Network()
    state = network.state_dict()
    for name, value in state.items():
        if value.ndim and (name not in stored or stored[name].shape != value.shape):
            raise InputError(
                f"{path} cannot be trained further: "
                f"it is not a model of our recipe in format {model.FORMAT}"
            )
    network.load_state_dict({name: stored.get(name, value) for name, value in state.items()})
    return network


def _write(
    trained: nn.Module,
    path: Path,
    kind: str,
    whole: onnx.ModelProto,
    refiner: onnx.ModelProto | None,
) -> None:
    metadata = {model.FORMAT_KEY: model.FORMAT, model.KIND_KEY: kind}
    if refiner:
        _set_weights(refiner, trained)
        metadata[model.REFINER_KEY] = base64.b64encode(refiner.SerializeToString()).decode()
    _set_weights(whole, trained)
    onnx.helper.set_model_props(whole, metadata)
    with staged_file(path) as temporary:
        temporary.write_bytes(whole.SerializeToString())


def _set_weights(proto: onnx.ModelProto, trained: nn.Module) -> None:
    weights = trained.state_dict()
    for weight in proto.graph.initializer:
        if weight.name in weights:
            values = weights[weight.name].cpu().contiguous().numpy()
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))


def _traced(graph: Graph) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.network.eval(),
            tuple(graph.inputs.values()),
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            # Batch norm stays apart for further training. ONNX Runtime folds it on loading.
            optimize=False,
            verbose=False,
            opset_version=18,
        )
    assert program is not None
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    proto = program.model_proto
    body = proto.graph
    for part in (body, *body.node, *body.value_info, *body.input, *body.output, *body.initializer):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return proto
