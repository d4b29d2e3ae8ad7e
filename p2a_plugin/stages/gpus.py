"""Refusing a request for GPUs that are not there."""

from p2a_plugin.errors import UserError


def require_gpus(count: int, option: str) -> None:
    import torch

    if count and not 0 < count <= torch.cuda.device_count():
        raise UserError(f"{option}: torch finds {torch.cuda.device_count()} GPU(s) here.")
