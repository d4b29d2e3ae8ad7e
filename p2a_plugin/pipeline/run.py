"""Running a recipe's stages in order, here or through the commands of cmd.sh."""

import argparse
import importlib
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import groupby

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.ownership import require_folder
from p2a_plugin.pipeline.cluster import with_resources
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages import STAGES

log = logging.getLogger(__name__)

P2A = sys.executable, "-P", "-m", "p2a_plugin"


def run_recipe(args: argparse.Namespace, words: Sequence[str]) -> None:
    """Run the stages that `args` choose. `words` are the options, for other processes."""
    stages, recipe = _chosen_stages(args), Recipe.from_args(args)
    if not recipe.corpus_named:
        if recipe.corpus == "demo":
            log.info("No corpus is named and MNGU0 is unset: using demo, which is simulated.")
        else:
            log.info("No corpus is named and MNGU0 is set: using %s.", recipe.corpus)
    _require_own_folder(recipe, stages)

    def command(stage: str) -> list[str]:
        """Return the words that run a stage elsewhere, or none."""
        if stage == "prepare" and args.data_script:
            return [str(args.data_script)]
        launcher = []
        # With several processes, stage 6 launches them itself.
        if stage == "stats" or (stage == "train" and recipe.processes == 1):
            launcher = with_resources(recipe.train_cmd, recipe.nj, min(recipe.ngpu, 1))
        elif stage == "infer":
            launcher = with_resources(recipe.decode_cmd, recipe.inference_nj, recipe.gpu_inference)
        return launcher and [*launcher, *P2A, "stage"]

    for start, group in groupby(stages, command):
        names = list(group)
        if not start:
            run_stages(recipe, names)
            continue
        line = [*start, *words] if names == ["prepare"] else [*start, *names, *words]
        if status := subprocess.run(line, env=os.environ | {"python": sys.executable}).returncode:
            sys.exit(status if status > 0 else 128 - status)
    if recipe.study and args.stop_stage > 2:
        print(f"== Study: {recipe.study}", file=sys.stderr, flush=True)
        run_study(recipe, words)


def run_stages(recipe: Recipe, names: Sequence[str]) -> None:
    """Run stages in this process, so that torch and ESPnet are imported only once."""
    _require_own_folder(recipe, names)
    for name in names:
        print(f"== Stage {[*STAGES].index(name) + 1}: {STAGES[name]}", file=sys.stderr, flush=True)
        importlib.import_module(f"p2a_plugin.pipeline.stages.{name}").run(recipe)


def run_study(recipe: Recipe, words: Sequence[str]) -> None:
    from p2a_plugin.pipeline.study.dispatch import dispatch

    dispatch(recipe, [*P2A, "study", *words, "--worker"])


def _require_own_folder(recipe: Recipe, stages: Sequence[str]) -> None:
    if recipe.study or set(stages) & set([*STAGES][5:]):
        require_folder(recipe.experiment_dir, recipe.purpose, "--tag")


def _chosen_stages(args: argparse.Namespace) -> list[str]:
    if not args.skip_upload_hf and not args.hf_repo:
        raise UserError("Name the repository to upload to: --hf_repo USER/NAME.")
    if not args.skip_upload_hf and args.download_model:
        raise UserError("--download_model cannot be uploaded again.")
    if args.skip_upload_hf and args.stage > 9:
        raise UserError("Stage 10 uploads only with --skip_upload_hf false --hf_repo USER/NAME.")
    if args.skip_upload_hf and args.hf_repo:
        log.info("Nothing goes to %s without --skip_upload_hf false.", args.hf_repo)
    if args.stage > args.stop_stage:
        raise UserError(f"--stage {args.stage} comes after --stop_stage {args.stop_stage}.")
    skipped = [
        (args.skip_data_prep, range(1, 5)),
        (args.skip_train, (5, 6)),
        (args.skip_eval, (7, 8)),
        (args.skip_packing, (9,)),
        (args.skip_upload_hf, (10,)),
        (args.download_model, (3, 4, 5, 6, 9)),
        (args.study, range(3, 11)),
    ]
    numbers = set(range(args.stage, args.stop_stage + 1))
    numbers -= {number for is_skipped, stages in skipped if is_skipped for number in stages}
    return [name for number, name in enumerate(STAGES, 1) if number in numbers]
