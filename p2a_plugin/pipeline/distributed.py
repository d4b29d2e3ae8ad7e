"""Stage 6 on several GPUs or machines, through ESPnet's distributed training."""

import argparse
import json
import logging
import sys
import time
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import write_text
from p2a_plugin.core.processes import started
from p2a_plugin.core.threads import cores
from p2a_plugin.pipeline.cluster import is_slurm, with_resources
from p2a_plugin.pipeline.experiment import Experiment

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


def train_distributed(experiment: Experiment, args: argparse.Namespace, log_file: Path) -> None:
    """Slurm puts each node's process on a machine of its own. Without it, all of them run here."""
    from p2a_plugin.task.history import describe

    recipe, nodes = experiment.recipe, experiment.recipe.num_nodes
    # The ranks find each other through a file, which must be new.
    meeting, settings = (experiment.folder.resolve() / name for name in (".meeting", ".ranks.json"))
    meeting.unlink(missing_ok=True)
    distribution = {
        "dist_world_size": nodes,
        "dist_init_method": f"file://{meeting}",
        "dist_backend": "nccl" if recipe.ngpu else "gloo",
        "multiprocessing_distributed": recipe.ngpu > 1,
        "local_rank": 0 if recipe.ngpu == 1 else None,
    }
    write_text(settings, json.dumps(vars(args) | distribution))  # with grad_clip's Infinity
    node = [sys.executable, "-P", "-m", "p2a_plugin.task.rank", str(settings)]
    commands: list[tuple[list[str], dict[str, str]]]
    launcher = with_resources(recipe.train_cmd, recipe.nj, recipe.ngpu)
    if is_slurm(launcher):
        commands = [([*launcher, f"--nodes={nodes}", f"--ntasks={nodes}", *node], {})]
    else:
        threads = {"OMP_NUM_THREADS": str(max((recipe.nj or cores()) // nodes, 1))}
        commands = [([*launcher, *node, str(rank)], threads) for rank in range(nodes)]
    shown = len(experiment.history)
    with started(commands, log_file) as ranks:
        while True:
            codes, history = [process.poll() for process in ranks], experiment.history
            for record in history[shown:]:
                log.info("%s", describe(record))
            if any(codes):
                lines = log_file.read_text(errors="replace").splitlines()[-30:]
                errors = (line for line in lines if "Error" in line or "error" in line)
                cause = next(errors, "it gave no cause")
                raise UserError(f"A training process failed ({cause}). See {log_file}.")
            if None not in codes:
                return
            shown = len(history)
            time.sleep(_POLL_SECONDS)
