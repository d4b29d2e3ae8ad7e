"""Score one folder of trajectories against another, by the recipe's rules."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("p2a score", description=__doc__)
    add = parser.add_argument
    add("reference", type=Path, help="a corpus folder or a data folder, with its labels")
    add("predicted", type=Path, help="a folder of the same ids, on the same clock")
    add("--ids", type=Path, help="a list to score (default: the reference's test.txt, else all)")
    add("--channels", nargs="+", default=(), help="default: all of the reference's")
    add("--tier", help="the TextGrid tier that holds the phones")
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    return parser


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    from p2a_plugin.core.errors import UserError
    from p2a_plugin.core.files import write_json
    from p2a_plugin.corpora.any_folder import read_any_folder, read_predictions
    from p2a_plugin.corpora.listing import read_lists
    from p2a_plugin.corpora.origin import is_simulated
    from p2a_plugin.evaluation.compare import paired
    from p2a_plugin.evaluation.metrics import offset_note, score
    from p2a_plugin.evaluation.tables import comparison_table
    from p2a_plugin.pipeline.datasets import check_speech

    listed = args.ids or next(args.reference.glob("test.txt", case_sensitive=False), None)
    ids = read_lists({"test": listed})[0]["test"] if listed else None
    if ids == []:
        raise UserError(f"{listed}: no ids.")
    reference = read_any_folder(args.reference, ids, args.tier)
    reference = reference.select(args.channels or reference.channels)
    check_speech(reference)
    ids = [utterance.name for utterance in reference.utterances]
    predicted = read_predictions(args.predicted, reference)
    utterances, predictions = paired(reference, predicted)
    simulated = any(map(is_simulated, (args.reference, args.predicted)))
    scores = score(utterances, predictions).by_name(reference.channels)
    title = f"{len(ids)} utterances of {listed}" if listed else f"{len(ids)} utterances"
    title += ", simulated" if simulated else ""
    print(comparison_table(title, scores).as_text())
    if reference.unlabelled:
        print(f"{len(reference.unlabelled)} have no labels, so their outer silence is scored.")
    if note := offset_note(utterances, predictions):
        print(note)
    if args.json:
        write_json(args.json, scores | {"utterances": len(ids), "simulated": simulated})
