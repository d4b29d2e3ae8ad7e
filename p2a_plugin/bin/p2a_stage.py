"""Run one stage of a recipe."""

import argparse
import importlib
import logging
from collections.abc import Sequence

from p2a_plugin.stages.recipe import Recipe, add_options

STAGES = "prepare check dump tokens stats train infer score pack upload".split()


class _Terminal(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "p2a stage", "%(prog)s STAGE [options]", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("stage", choices=STAGES)
    add_options(parser)
    return parser


def log_to_terminal() -> None:
    log, handler = logging.getLogger("p2a_plugin"), logging.StreamHandler()
    handler.setFormatter(_Terminal())
    log.handlers = [handler]
    log.setLevel(logging.INFO)


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    log_to_terminal()
    importlib.import_module(f"p2a_plugin.stages.{args.stage}").run(Recipe.from_args(args))
