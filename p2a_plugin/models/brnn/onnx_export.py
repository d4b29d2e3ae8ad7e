"""A BRNN as an ONNX graph, from phones or speech features to mm."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from p2a_plugin import __version__
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.inputs.phones import EDGE, TYPICAL_PHONE
from p2a_plugin.models.brnn.network import BRNN, BidirectionalLayer, OneHotLinear
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel

_OPSET = 20
# Where ONNX's gates are among ours.
_GATES = {"gru": [0, 1, 2], "lstm": [0, 2, 1, 3]}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, shape: Sequence[str | int]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its output. An input that is no name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def to_onnx(model: TrainedModel, source: object) -> onnx.ModelProto:
    """docs/using.md describes its inputs and its metadata."""
    spec, network, graph = model.spec, model.network, _Graph()
    if not isinstance(network, BRNN):
        raise UserError(f"{source} is a {spec.model}. Only a BRNN can be exported.")
    parts, frames = _inputs(graph, spec)
    hidden = graph("Concat", *parts, axis=1)
    if network.front:
        weight, bias = (each.detach().numpy() for each in network.front.parameters())
        hidden = graph("Gelu", graph("Gemm", hidden, weight.T, bias))
    for layer in network.layers:
        assert isinstance(layer, BidirectionalLayer)
        hidden = _merged(graph, _layer(graph, layer, hidden), network.merge)
    scale = spec.normaliser.distance_in_mm(np.ones(len(spec.channels)))
    weight, bias = (each.detach().numpy() for each in network.output.parameters())
    mm = graph("Gemm", hidden, weight.T * scale, spec.normaliser.to_mm(bias))
    if spec.stride > 1:
        scales = [float(spec.stride), 1.0]
        mm = graph("Resize", mm, "", scales, mode="cubic", cubic_coeff_a=-0.5)
        mm = graph("Slice", mm, [0], frames) if frames else mm
    graph.nodes.append(helper.make_node("Identity", [mm], ["mm"]))

    output = helper.make_tensor_value_info("mm", TensorProto.FLOAT, ["frames", len(spec.channels)])
    whole = helper.make_graph(graph.nodes, "p2a", graph.inputs, [output], graph.constants)
    exported = helper.make_model_gen_version(whole, opset_imports=[helper.make_opsetid("", _OPSET)])
    exported.producer_name, exported.producer_version = "p2a_plugin", __version__
    config = spec.as_config() | {"frame_rate": FRAME_RATE, "unit": "mm"}
    keys = "channels token_list unit_model frontend frontend_conf frame_rate unit simulated".split()
    helper.set_model_props(exported, {k: json.dumps(config[k]) for k in keys if k in config})
    return exported


def _inputs(graph: _Graph, spec: ModelSpec) -> tuple[list[str], str | None]:
    """Each input's [steps, columns], as `ModelSpec.inputs` gives it, and the frames if known."""
    parts, frames = [], None
    if spec.token_list:
        phones = _phones(graph, spec)
        parts.append(_pooled(graph, phones, spec.stride))
        frames = graph("Shape", phones, end=1)
    if spec.frontend:
        speech = graph.input("speech", TensorProto.FLOAT, ["rows", len(spec.speech_mean)])
        scale = spec.speech_normaliser.distance_in_mm(np.ones(len(spec.speech_mean)))
        normalised = graph("Div", graph("Sub", speech, spec.speech_normaliser.mean), scale)
        parts.append(_pooled(graph, normalised, spec.stride // spec.frontend.stride))
        frames = frames or (graph("Shape", speech, end=1) if spec.frontend.stride == 1 else None)
    return parts, frames


def _phones(graph: _Graph, spec: ModelSpec) -> str:
    """[frames, columns], as `PhoneInputs.frames`."""
    numbers, lengths = (graph.input(n, TensorProto.INT64, ["n"]) for n in ("phones", "durations"))
    ends = graph("CumSum", lengths, 0)
    count = graph("Gather", ends, -1)
    # Each frame's phone is the number of phones that have ended by then.
    blank = graph("Expand", 0, graph("Add", count, [1]))
    ones = graph("Expand", 1, graph("Shape", ends))
    ended = graph("CumSum", graph("ScatterElements", blank, ends, ones, reduction="add"), 0)
    place = graph("Slice", ended, [0], [-1])

    def by_frame(values: str) -> str:
        return graph("Gather", values, place)

    def column(values: str) -> str:
        return graph("Unsqueeze", graph("Cast", values, to=TensorProto.FLOAT), [1])

    parts = [graph("Gather", spec.phones.table, by_frame(numbers))]
    if "timing" in spec.phone_inputs:
        frame, length = column(graph("Range", 0, count, 1)), column(by_frame(lengths))
        left = graph("Sub", graph("Sub", column(by_frame(ends)), frame), 0.5)
        parts.append(graph("Log", graph("Div", length, TYPICAL_PHONE)))
        parts.append(graph("Sub", 1.0, graph("Div", graph("Mul", left, 2.0), length)))
        for distance in frame, graph("Sub", graph("ReduceMax", frame), frame):
            parts.append(graph("Exp", graph("Div", distance, -EDGE)))
    if units := spec.phones.units:
        given = graph.input("units", TensorProto.INT64, ["n"])
        parts.append(graph("OneHot", by_frame(given), len(units.names), [0.0, 1.0]))
    return graph("Concat", *parts, axis=1)


def _pooled(graph: _Graph, rows: str, size: int) -> str:
    if size == 1:
        return rows
    signal = graph("Unsqueeze", graph("Transpose", rows), [0])
    means = graph("AveragePool", signal, kernel_shape=[size], strides=[size], pads=[0, size - 1])
    return graph("Transpose", graph("Squeeze", means, [0]))


def _layer(graph: _Graph, layer: BidirectionalLayer, inputs: str) -> str:
    """[steps, 2, 1, units]. With ONNX's defaults, its GRU is the paper's."""
    units, order = layer.recurrent[0].shape[1], _GATES[layer.cell.name]

    def gates(matrix: np.ndarray) -> np.ndarray:
        """[2, gates * units, ...] in ONNX's order."""
        return matrix.reshape(2, len(order), units, -1)[:, order].reshape(2, len(order) * units, -1)

    weight, bias = (each.detach().numpy() for each in layer.projection.parameters())
    weight = weight.T if isinstance(layer.projection, OneHotLinear) else weight
    recurrent = np.concatenate([each.detach().numpy() for each in layer.recurrent], 2).mT
    biases = np.pad(gates(bias)[..., 0], ((0, 0), (0, len(order) * units)))
    tensors = graph("Unsqueeze", inputs, [1]), gates(weight), gates(recurrent), biases
    return graph(layer.cell.name.upper(), *tensors, direction="bidirectional", hidden_size=units)


def _merged(graph: _Graph, states: str, merge: str) -> str:
    if merge == "concat":
        return graph("Flatten", states)
    return graph("ReduceSum" if merge == "sum" else "ReduceProd", states, [1, 2], keepdims=0)
