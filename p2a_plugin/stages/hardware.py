"""The cores and GPUs that a stage is given."""

from p2a_plugin.errors import UserError
from p2a_plugin.threads import cores


def require_gpus(count: int, option: str) -> None:
    import torch

    if count and not 0 < count <= torch.cuda.device_count():
        raise UserError(f"{option}: torch finds {torch.cuda.device_count()} GPU(s) here.")


def use_cores(count: int | None) -> None:
    import torch

    if count:
        torch.set_num_threads(min(count, cores()))
