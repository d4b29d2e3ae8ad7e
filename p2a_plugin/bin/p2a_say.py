"""Predict the movements of English text, timed as the model's speaker would say it."""

import argparse
import re
from collections.abc import Sequence

from p2a_plugin.bin.outputs import Outputs, add_model_options, add_output_options
from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.writers import write_textgrid


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("p2a say", description=__doc__)
    add = parser.add_argument
    add_model_options(parser)
    add("text", nargs="+")
    add("--rate", type=float, default=1.0, help="2 is twice as fast")
    add("--name", help="of the files (default: the text's first words)")
    add_output_options(parser, out="said")
    return parser


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    text = " ".join(args.text)
    name = args.name or "_".join(re.findall(r"[^\W_]+", text.lower())[:8])[:100]
    if "/" in name:
        raise UserError(f"--name {name!r} must be a plain name. --out gives the folder.")
    from p2a_plugin.inference.articulator import Articulator

    model = Articulator.from_pretrained(args.model, "cpu", args.network, args.speaker)
    outputs = Outputs(args, model)
    result = model.say(text, args.rate, condition=args.condition)
    write_textgrid(outputs.path(f"{name}.TextGrid"), result.labels)
    outputs.finish([outputs.write(name, result)])
    outputs.animate(name, text, result)
    print(*result.labels.phones)
    print(f"{args.out / name}.*: {result.times[-1]:.2f} s{outputs.description}")
