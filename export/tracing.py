"""A model as an ONNX graph with a dynamic batch and, unless one is fixed, size."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import ModelMetadata
from heatcount.training.models.model import CountingModel

OPSET = 18
# A batch of 2 and unequal sides that need padding, or the exporter takes an axis for a constant.
TRACED_SHAPE = (2, 136, 168, 3)


class _WithCount(nn.Module):
    def __init__(self, model: CountingModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, rgb: Tensor, thermal: Tensor) -> tuple[Tensor, ...]:
        density, *other_maps = self.model.maps(rgb, thermal)
        return density, density.sum((2, 3)), *other_maps


def trace(model: CountingModel, fixed_size: tuple[int, int] | None = None) -> onnx.ModelProto:
    """Inputs are `[batch, height, width, 3]` uint8; outputs, `density`, `count` and any other map.

    `fixed_size` is (width, height).
    """
    if fixed_size:
        width, height = fixed_size
        shape = (TRACED_SHAPE[0], height, width, 3)
        axes = {0: "batch"}
    else:
        shape = TRACED_SHAPE
        axes = {0: "batch", 1: "height", 2: "width"}
    examples = tuple(torch.zeros(shape, dtype=torch.uint8) for _ in range(2))
    thermal_axes = axes | {0: "thermal_batch"} if model.network.takes_lone_images else axes
    outputs = ["density", "count", *model.metadata.map_names[1:]]
    try:
        return traced(_WithCount(model), examples, (axes, thermal_axes), outputs)
    except torch.onnx.OnnxExporterError as error:
        cause = next(iter(str(error.__cause__ or error).strip().splitlines()), "")
        raise HeatcountError(f"PyTorch cannot export {model.metadata.options} to ONNX: {cause}") from error


def traced(
    module: nn.Module,
    examples: tuple[Tensor, ...],
    axes: tuple[dict[int, str], dict[int, str]],
    outputs: list[str],
    optimize: bool = True,
) -> onnx.ModelProto:
    """Any module that takes `rgb` and `thermal`, with the dynamic `axes` of each."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=["rgb", "thermal"],
            output_names=outputs,
            dynamic_shapes={"rgb": axes[0], "thermal": axes[1]},
            opset_version=OPSET,
            optimize=optimize,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # Each of the optimiser's rules keeps the last graph that it looked at, and would so keep the weights in memory.
    for weight in program.model.graph.initializers.values():
        weight.const_value = None
    return _tidied(graph)


def cast_pixels_first(model: onnx.ModelProto) -> None:
    """In place. TensorRT 10 wants a uint8 input converted before any other layer reads it, even for its shape."""
    graph = model.graph
    for image in ("rgb", "thermal"):
        readers = [node for node in graph.node if image in node.input]
        cast = next((node for node in readers if node.op_type == "Cast"), None)
        if cast is None:
            continue
        for node in readers:
            if node.op_type == "Shape":
                node.input[0] = cast.output[0]
        graph.node.remove(cast)
        graph.node.insert(0, cast)


def with_metadata(graph: onnx.ModelProto, metadata: ModelMetadata) -> onnx.ModelProto:
    """Changes `graph`, so that the file alone says how to use it."""
    onnx.helper.set_model_props(graph, metadata.as_properties())
    return graph


def _tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """Drop the exporter's notes, which hold this machine's paths, and name the output's axes for people."""
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for output in graph.output:
        axes = output.type.tensor_type.shape.dim
        for axis, name in zip(axes, ("batch", "maps", "rows", "columns"), strict=False):
            if not axis.HasField("dim_value"):
                axis.dim_param = name
    return model
