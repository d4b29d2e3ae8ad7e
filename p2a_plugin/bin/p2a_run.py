"""Run a recipe, as run.sh does."""

import os
import shutil
from collections.abc import Sequence

from p2a_plugin.core.errors import UserError
from p2a_plugin.pipeline.options import get_parser, normalised, parse


def main(cmd: Sequence[str]) -> None:
    args = parse(get_parser("p2a run"), cmd)
    if args.python:
        if not (python := shutil.which(args.python)):
            raise UserError(f"--python {args.python}: no such program.")
        others = [word for word in normalised(cmd) if not word.startswith("--python=")]
        os.execv(python, [python, "-P", "-m", "p2a_plugin", "run", *others])
    from p2a_plugin.pipeline.run import run_recipe

    run_recipe(args, cmd)
