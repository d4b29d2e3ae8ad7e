"""The cores and GPUs that a stage is given."""

from collections.abc import Iterator
from contextlib import contextmanager

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.threads import cores


def require_gpus(count: int, option: str) -> None:
    import torch

    if count and not 0 < count <= torch.cuda.device_count():
        raise UserError(f"{option}: torch finds {torch.cuda.device_count()} GPU(s) here.")


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(min(count, cores()) if count else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
