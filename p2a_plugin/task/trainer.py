"""ESPnet's trainer, with progress and with checkpoints that survive a kill."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from espnet2.train.reporter import Reporter
from espnet2.train.trainer import Trainer
from typeguard import suppress_type_checks

from p2a_plugin.formats.files import replacing, write_json
from p2a_plugin.progress import progress

log = logging.getLogger(__name__)

_CHECKPOINT = "checkpoint.pth"


class P2ATrainer(Trainer):
    @classmethod
    def run(cls, *, trainer_options: Any, **arguments: Any) -> None:
        checkpoint = Path(trainer_options.output_dir, _CHECKPOINT)
        _keep_freed_memory()
        with _atomic_saves():
            if trainer_options.resume and checkpoint.exists():
                _finish_saving(checkpoint, trainer_options.best_model_criterion)
            super().run(trainer_options=trainer_options, **arguments)

    @classmethod
    def train_one_epoch(cls, *, iterator: Iterable[Any], reporter: Any, **arguments: Any) -> bool:
        # The bar keeps the loader's length, from which ESPnet sets how often it logs.
        shown = progress(iterator, f"epoch {reporter.get_epoch()}")
        # At one utterance an update, ESPnet's run-time type checks take 3% of a step.
        with suppress_type_checks():
            return super().train_one_epoch(iterator=shown, reporter=reporter, **arguments)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the system, only to fault them in again.

    It keeps up to twice the largest block that was ever freed, if that is below 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def _atomic_saves() -> Iterator[None]:
    """ESPnet calls torch.save on the files themselves, and offers no hook around that."""
    save_in_place = torch.save

    def save(state: Any, path: Path) -> None:
        with replacing(path) as scratch, scratch.open("wb") as stream:
            save_in_place(state, stream)
        if path.name == _CHECKPOINT:
            epoch = _write_history(path.parent, state)[-1]
            log.info(
                "epoch %(epoch)3d  train loss %(train_loss).5f  valid loss %(valid_loss).5f  "
                "rate %(rate).2g  %(seconds).1f s",
                epoch,
            )

    torch.save = save  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.save = save_in_place


def _reporter(checkpoint: dict[str, Any]) -> Reporter:
    reporter = Reporter()
    reporter.load_state_dict(checkpoint["reporter"])
    return reporter


def _write_history(folder: Path, checkpoint: dict[str, Any]) -> list[dict[str, float]]:
    """The learning curves, for stages that do not import torch."""
    history = [
        {
            "epoch": epoch,
            "train_loss": phases["train"]["loss"],
            "valid_loss": phases["valid"]["loss"],
            "rate": phases["train"].get("optim0_lr0", 0.0),
            "seconds": sum(phase["time"].total_seconds() for phase in phases.values()),
        }
        for epoch, phases in _reporter(checkpoint).stats.items()
    ]
    write_json(folder / "history.json", history)
    return history


def _finish_saving(path: Path, criteria: Iterable[tuple[str, str, str]]) -> None:
    """Redo what follows a checkpoint's write, in case the run was killed right after it."""
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    reporter, folder = _reporter(checkpoint), path.parent
    _write_history(folder, checkpoint)
    links = {"latest.pth": reporter.get_epoch()}
    torch.save(checkpoint["model"], folder / f"{reporter.get_epoch()}epoch.pth")
    for phase, key, mode in criteria:
        if reporter.has(phase, key):
            links[f"{phase}.{key}.best.pth"] = reporter.get_best_epoch(phase, key, mode)
    for name, epoch in links.items():
        with replacing(folder / name) as scratch:
            scratch.symlink_to(f"{epoch}epoch.pth")
