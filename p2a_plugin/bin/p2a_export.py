"""Write a packed BRNN as an ONNX model that gives mm, with its names and units as metadata."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.bin.outputs import add_model_options
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import replacing


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("p2a export", description=__doc__)
    add_model_options(parser)
    parser.add_argument("--out", type=Path, default=Path("model.onnx"), help="default: model.onnx")
    return parser


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    if args.out.suffix != ".onnx":
        raise UserError(f"{args.out}: --out must end in .onnx.")
    from p2a_plugin.inference.export import to_onnx
    from p2a_plugin.models.locate import locate
    from p2a_plugin.models.trained import TrainedModel

    exported = to_onnx(TrainedModel.from_packed(locate(args.model), args.network), args.speaker)
    with replacing(args.out) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    print(f"{args.out}: {', '.join(value.name for value in exported.graph.input)} to mm")
