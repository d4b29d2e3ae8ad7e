"""A trained model as an ONNX graph that gives mm. docs/using.md describes its inputs."""

import json

import onnx

from p2a_plugin import __version__
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.onnx_graph import Graph
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.models.trained import TrainedModel

_METADATA = "channels token_list unit_model frontend frontend_conf frame_rate unit simulated "
_METADATA += "speaker speaker_list condition_list"


def to_onnx(model: TrainedModel, speaker: str | None = None) -> onnx.ModelProto:
    spec, graph = model.as_speaker(speaker).spec, Graph()
    rows = [(model_input.to_onnx(graph), model_input.stride) for model_input in spec.inputs]
    pooled = [_pooled(graph, node, spec.stride // stride) for node, stride in rows]
    steps = graph("Concat", *pooled, axis=1)
    try:
        positions = model.network.to_onnx(graph, steps)
    except NotImplementedError:
        raise UserError(
            f"{spec.source} is a {spec.network.model}. Only a BRNN can be exported."
        ) from None
    mm = graph("Add", graph("Mul", positions, spec.normaliser.scale), spec.normaliser.mean)
    if spec.stride > 1:
        mm = graph("Resize", mm, "", [float(spec.stride), 1.0], mode="cubic", cubic_coeff_a=-0.5)
        # Only an input with a row a frame tells how many frames the last step has.
        if by_frame := next((node for node, stride in rows if stride == 1), None):
            mm = graph("Slice", mm, [0], graph("Shape", by_frame, end=1))
    channels = model.channels_of(speaker)
    if channels != spec.channels:
        mm = graph("Gather", mm, [spec.channels.index(channel) for channel in channels], axis=1)
    exported = graph.model({"mm": mm}, len(channels))
    exported.producer_name, exported.producer_version = "p2a_plugin", __version__
    config = spec.portable().as_config()
    config |= {"frame_rate": FRAME_RATE, "unit": "mm", "speaker": speaker, "channels": channels}
    metadata = {key: json.dumps(config[key]) for key in _METADATA.split() if key in config}
    onnx.helper.set_model_props(exported, metadata)
    return exported


def _pooled(graph: Graph, rows: str, size: int) -> str:
    if size == 1:
        return rows
    signal = graph("Unsqueeze", graph("Transpose", rows), [0])
    means = graph("AveragePool", signal, kernel_shape=[size], strides=[size], pads=[0, size - 1])
    return graph("Transpose", graph("Squeeze", means, [0]))
