"""Run stages of a recipe. Those of one command load torch and ESPnet only once."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from p2a_plugin.core.errors import UserError
from p2a_plugin.pipeline.recipe import Recipe, add_options

_TITLES = {
    "prepare": "prepare data",
    "check": "check the corpus",
    "dump": "dump features",
    "tokens": "token list",
    "stats": "collect statistics",
} | {name: name for name in ("train", "infer", "score", "pack", "upload")}
STAGES = list(_TITLES)


class _Terminal(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "p2a stage", "%(prog)s STAGE... [options]", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("stages", nargs="+", choices=STAGES)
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
    if args.train_config and not args.train_config.is_file():
        raise UserError(f"{args.train_config}: no such file (--train_config).")
    recipe = Recipe.from_args(args)
    for name in args.stages:
        print(f"== Stage {STAGES.index(name) + 1}: {_TITLES[name]}", file=sys.stderr, flush=True)
        importlib.import_module(f"p2a_plugin.pipeline.stages.{name}").run(recipe)
