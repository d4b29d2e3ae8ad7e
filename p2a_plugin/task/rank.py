"""One node of a distributed training, as `pipeline.distributed` starts it."""

import argparse
import os
import sys
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json
from p2a_plugin.core.processes import exit_with_parent
from p2a_plugin.task.p2a_task import P2ATask


def main(settings: str, rank: str | None = None) -> None:
    exit_with_parent()
    args = argparse.Namespace(**read_json(Path(settings)))
    args.dist_rank = int(rank or os.environ["SLURM_PROCID"])
    try:
        P2ATask.main(args)
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
