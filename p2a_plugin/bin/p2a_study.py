"""Train and score every run of a study, on prepared data. `./run.sh --study FILE` calls this."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.bin.p2a_stage import log_to_terminal
from p2a_plugin.core.errors import UserError
from p2a_plugin.pipeline.recipe import Recipe, add_options


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "p2a study", "%(prog)s FILE [options]", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("study", type=Path)
    add_options(parser)
    together = "train a system's seeds in one process, for a GPU"
    parser.add_argument("--side_by_side", choices=["true", "false"], help=together)
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    return parser


def main(cmd: Sequence[str]) -> None:
    args = get_parser().parse_args(cmd)
    if args.train_args or args.download_model or args.num_nodes > 1:
        raise UserError(
            "A study takes no --train_args, --download_model or --num_nodes. Put settings in its "
            "file, and spread it with cmd.sh and --nj."
        )
    from p2a_plugin.pipeline.study.layout import Layout

    args.tag = args.tag or f"study_{args.study.stem}"
    args.nj = 1 if args.worker else args.nj
    layout = Layout(Recipe.from_args(args))
    if args.worker:
        from p2a_plugin.pipeline.study.worker import work

        return work(layout, args.worker)
    from p2a_plugin.pipeline.study.dispatch import conduct
    from p2a_plugin.pipeline.study.plan import Study

    log_to_terminal()
    worker = [sys.executable, "-P", "-m", "p2a_plugin", "study", *cmd, "--worker"]
    return conduct(Study.read(args.study), layout, worker, args.side_by_side == "true")
