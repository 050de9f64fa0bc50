"""The generator as an ONNX graph."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn.utils import parametrize

from frugan.atomic import replacing, require_free
from frugan.build.networks import build_generator
from frugan.errors import FruganError
from frugan.export.description import description
from frugan.model import Model

OPSET = 18
TOLERANCE = 1e-3
"""The largest difference from PyTorch, on the scale of -1 to 1: an eighth of one 8-bit level."""


def export_onnx(model: Model, out: Path) -> float:
    """Write ``out``, if onnxruntime agrees with PyTorch on it at two batch sizes. Returns their largest difference."""
    require_free(out)
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise FruganError("exporting to ONNX needs the extra `onnx`: pip install onnx onnxruntime onnxscript")
    graph = _graph(model)
    difference = _difference(model, graph)
    if not difference <= TOLERANCE:
        raise FruganError(
            f"onnxruntime's images differ from PyTorch's by {difference:.2g}, so nothing was written; "
            "upgrade onnxscript and onnxruntime, or export to a folder"
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as scratch:
        scratch.write_bytes(graph)
        require_free(out)
    return difference


def _inputs(model: Model, batch: int, margin: int = 0) -> dict[str, Tensor]:
    """Example inputs, by their names in the graph. A translator's images are ``margin`` taller than usual."""
    random = torch.Generator().manual_seed(batch)
    if model.settings.family == "cyclegan":
        channels, height, width = model.shape
        size = (4 * -(-height // 4) + margin, 4 * -(-width // 4))
        images = torch.rand(batch, channels, *size, generator=random) * 2 - 1
        return {"originals": images, "labels": torch.arange(batch) % 2}
    noise = {"noise": torch.randn(batch, model.settings.latent, generator=random)}
    return noise | ({"labels": torch.arange(-batch, 0) % len(model.classes)} if model.classes else {})


def _graph(model: Model) -> bytes:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    inputs, batch = _inputs(model, 2), Dim("batch")
    sides = {2: 4 * Dim("quarter_height", min=2), 3: 4 * Dim("quarter_width", min=2)}
    free: list[dict[int, Any]] = [{0: batch} | (sides if tensor.ndim == 4 else {}) for tensor in inputs.values()]
    with _hushed():
        program = torch.onnx.export(
            _folded(model),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["images"],
            dynamic_shapes=tuple(free),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # each node carries a stack trace, with this machine's paths
    described = description(model)
    program.model.doc_string = f"Made by frugan. Images are [batch, C, H, W] in [-1, 1]; {described['to_source']}."
    program.model.metadata_props.update({key: json.dumps(value) for key, value in described.items()})
    return program.model_proto.SerializeToString()


def _folded(model: Model) -> nn.Module:
    """The generator with spectral norm applied to its weights. A deep copy would take it from the original too."""
    with torch.random.fork_rng([]):
        generator = build_generator(model.settings, model.shape, len(model.classes))
    generator.load_state_dict(model.generator.state_dict())
    for layer in list(generator.eval().modules()):
        if parametrize.is_parametrized(layer, "weight"):
            parametrize.remove_parametrizations(layer, "weight")
    return generator


def _difference(model: Model, graph: bytes) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    differences = []
    for inputs in (_inputs(model, 1), _inputs(model, 3, margin=4)):
        (images,) = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        differences.append((torch.from_numpy(images) - model.generate(*inputs.values())).abs().max())
    return float(torch.stack(differences).max())


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter remarks on its own internals, which a user can do nothing about."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
