"""Asking Slurm for what a job needs."""

import os
from collections.abc import Sequence
from pathlib import Path


def is_slurm(command: Sequence[str]) -> bool:
    return Path(*command[:1]).name == "srun"


def with_resources(command: Sequence[str], cores: int | None, gpus: int) -> list[str]:
    """Add requests for cores and GPUs to a launcher's command. Its own options override them."""
    if not is_slurm(command):
        return list(command)
    wanted = [f"--cpus-per-task={cores}"] if cores else []
    wanted += [f"--gres=gpu:{gpus}"] if gpus else []
    if cores and "SLURM_JOB_ID" in os.environ:
        # Within an allocation, a step otherwise holds all of its cores and all of its memory.
        has_memory = any(word.startswith("--mem") for word in command)
        wanted += ["--exact"] if has_memory else ["--exact", "--mem=0"]
    return [command[0], *wanted, *command[1:]]
