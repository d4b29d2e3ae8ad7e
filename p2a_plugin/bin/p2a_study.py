"""Train and score every run of a study, on prepared data, or be one of its workers."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from p2a_plugin.pipeline.options import get_parser, parse
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.run import run_study


def main(cmd: Sequence[str]) -> None:
    parser = get_parser("p2a study FILE")
    parser.add_argument("study", nargs="?", default=argparse.SUPPRESS)
    parser.add_argument("--worker", type=Path)
    args = parse(parser, cmd)
    if not args.study:
        parser.error("name the study's file")
    args.study = Path(args.study)
    if not args.worker:
        return run_study(Recipe.from_args(args), cmd)
    from p2a_plugin.pipeline.study.worker import work

    args.nj = 1
    return work(Recipe.from_args(args), args.worker)
