"""Asking Slurm for what a job needs."""

import os
from collections.abc import Sequence
from pathlib import Path


def is_slurm(command: Sequence[str]) -> bool:
    return Path(*command[:1]).name == "srun"


def with_resources(command: Sequence[str], cores: int | None, gpus: int) -> list[str]:
    """Return a launching command with its requests. What the user's own words ask for stays."""
    if not is_slurm(command):
        return list(command)
    wanted = [f"--cpus-per-task={cores}"] * bool(cores) + [f"--gres=gpu:{gpus}"] * bool(gpus)
    if cores and "SLURM_JOB_ID" in os.environ:
        # Within an allocation, a step otherwise holds all of its cores and all of its memory.
        wanted += ["--exact"] + ["--mem=0"] * (not any(n.startswith("--mem") for n in command))
    return [command[0], *wanted, *command[1:]]
