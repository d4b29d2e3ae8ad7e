"""Run the named stages of a recipe in this process. `p2a run` starts this as a cluster's job."""

from collections.abc import Sequence

from p2a_plugin.pipeline.options import get_parser, parse
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.run import run_stages
from p2a_plugin.pipeline.stages import STAGES


def main(cmd: Sequence[str]) -> None:
    parser = get_parser("p2a stage STAGE...")
    parser.add_argument("stages", nargs="+", choices=STAGES)
    args = parse(parser, cmd)
    run_stages(Recipe.from_args(args), args.stages)
