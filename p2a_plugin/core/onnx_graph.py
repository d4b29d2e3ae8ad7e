"""An ONNX graph under construction, to which inputs and networks add their own nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_OPSET = 20


class Graph:
    FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: dict[str, onnx.ValueInfoProto] = {}

    def input(self, name: str, kind: int, shape: Sequence[str | int]) -> str:
        self.inputs[name] = helper.make_tensor_value_info(name, kind, shape)
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is no name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, outputs: dict[str, str], channels: int) -> onnx.ModelProto:
        """Finish the graph. `outputs` maps public names to values of shape [frames, channels]."""
        nodes = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        shape: list[str | int] = ["frames", channels]
        shapes = [helper.make_tensor_value_info(name, self.FLOAT, shape) for name in outputs]
        inputs = list(self.inputs.values())
        whole = helper.make_graph(self.nodes + nodes, "p2a", inputs, shapes, self.constants)
        return helper.make_model_gen_version(whole, opset_imports=[helper.make_opsetid("", _OPSET)])

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name
