"""Predict positions in mm at 200 Hz. x grows toward the back of the mouth, and y upward."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from p2a_plugin.bin.outputs import Outputs, Written, add_model_options, add_output_options
from p2a_plugin.core.errors import UserError, describe
from p2a_plugin.core.progress import progress
from p2a_plugin.formats.audio import AUDIO_SUFFIXES
from p2a_plugin.inference.input_files import Input, find_inputs
from p2a_plugin.inference.unused_files import unused_notes

if TYPE_CHECKING:
    from p2a_plugin.inference.articulator import Trajectories

# Files that share a batch. Their labels are in memory together, and at most this many frames.
_GROUP, _GROUP_FRAMES = 64, 100_000


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("p2a predict", description=__doc__)
    add = parser.add_argument
    add_model_options(parser)
    kinds = "labels, audio, a video, a folder or an scp"
    add("inputs", nargs="+", type=Path, metavar="input", help=kinds)
    add_output_options(parser)
    add("--tier", help="the TextGrid tier that holds the phones")
    add("--channel", type=int, help="of the audio, counted from 1")
    add("--unknown_phones", choices=["error", "average"], default="error", help="default: error")
    add("--device", default="cpu", help="cpu or cuda")
    return parser


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    inputs, faults = find_inputs(args.inputs)
    for note in unused_notes(args.inputs, inputs, args.out):
        print(note, file=sys.stderr)
    if not inputs:
        raise UserError("\n".join(faults))
    from p2a_plugin.inference.articulator import Articulator

    model = Articulator.from_pretrained(args.model, args.device, args.network, args.speaker)
    run = _Run(Outputs(args, model))
    for fault in faults:
        run.report(fault)
    count = run.outputs.finish(run.written(inputs))
    if run.faults:
        raise UserError(f"{run.faults} input(s) failed, and {count} were written to {args.out}.")
    unit = f"in mm at 200 Hz{run.outputs.description}"
    print(f"{args.out}: {count} utterance(s), {unit}", file=sys.stderr)


class _Run:
    """Predicts many utterances. A fault in one is reported, and the others go on."""

    def __init__(self, outputs: Outputs) -> None:
        args, model = outputs.args, outputs.model
        self.reader = model.reader(
            args.tier, args.channel, args.unknown_phones, condition=args.condition
        )
        self.outputs, self.faults = outputs, 0

    def report(self, fault: str) -> None:
        self.faults += 1
        print(f"Error: {fault}", file=sys.stderr)

    def written(self, inputs: Sequence[Input]) -> Iterator[Written]:
        for group in batched(progress(inputs, "predicting"), _GROUP):
            for utterance, result in self._predicted(group):
                try:
                    yield self.outputs.write(utterance.name, result)
                    if self.outputs.args.animate:
                        audio = utterance.audio or utterance.beside(*AUDIO_SUFFIXES)
                        name, reference = utterance.name, utterance.beside(".csv")
                        self.outputs.animate(name, name, result, audio, reference)
                except UserError as error:
                    self.report(str(error))

    def _predicted(self, group: Sequence[Input]) -> Iterator[tuple[Input, "Trajectories"]]:
        sources = {}
        for utterance in group:
            try:
                source = self.reader.source(utterance.labels, utterance.audio, utterance.name)
                sources[utterance] = source
            except (UserError, OSError) as error:
                self.report(describe(error))
        short = sum(source.labels.frame_count for source in sources.values()) <= _GROUP_FRAMES
        batches = [list(sources)] if short else [[utterance] for utterance in sources]
        while batches:
            batch = batches.pop(0)
            try:
                results = self.outputs.model.predict([sources[utterance] for utterance in batch])
            except (UserError, OSError) as error:
                if len(batch) == 1:
                    self.report(describe(error))
                else:
                    batches += [[utterance] for utterance in batch]
                continue
            yield from zip(batch, results, strict=True)
