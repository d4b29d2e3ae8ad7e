"""ESPnet's trainer, with progress, a time budget, and checkpoints that survive a kill."""

import argparse
import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from espnet2.train.reporter import Reporter
from espnet2.train.trainer import Trainer, TrainerOptions
from espnet2.utils.build_dataclass import build_dataclass
from typeguard import suppress_type_checks

from p2a_plugin.core.files import read_json, replacing, write_json
from p2a_plugin.task.history import describe, history
from p2a_plugin.task.plain_epoch import is_plain, train_plain_epoch

log = logging.getLogger(__name__)

_CHECKPOINT = "checkpoint.pth"


@dataclass
class Options(TrainerOptions):
    max_minutes: float | None
    batch_frames: int
    average_updates: int
    subset_schedule: list[list[int]]


class TrainingEnded(Exception):
    """Leaves ESPnet's loop between two epochs, for a reason that it has no hook for."""


class P2ATrainer(Trainer):
    @classmethod
    def build_options(cls, args: argparse.Namespace) -> Options:
        return build_dataclass(Options, args)

    @classmethod
    def run(cls, *, trainer_options: Options, **arguments: Any) -> None:
        checkpoint = Path(trainer_options.output_dir, _CHECKPOINT)
        keep_freed_memory()
        Path(trainer_options.output_dir, "out_of_time").unlink(missing_ok=True)
        is_first = not arguments["distributed_option"].dist_rank
        with _atomic_saves(), suppress(TrainingEnded):
            if trainer_options.resume and checkpoint.exists():
                saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
                if is_first:
                    _finish_saving(checkpoint.parent, saved, trainer_options.best_model_criterion)
                _keep_an_early_stop(_reporter(saved), trainer_options)
            super().run(trainer_options=trainer_options, **arguments)

    @classmethod
    def train_one_epoch(cls, *, iterator: Any, reporter: Any, **arguments: Any) -> bool:
        cls.keep_to_budget(arguments["options"], reporter.get_epoch())
        arguments |= {"iterator": iterator, "reporter": reporter}
        # At one utterance an update, ESPnet's run-time type checks take 3% of a step.
        with suppress_type_checks():
            if not is_plain(**arguments):
                return super().train_one_epoch(**arguments)
            train_plain_epoch(**arguments)
        return False

    @staticmethod
    def keep_to_budget(options: Options, epoch: int) -> None:
        """End before an epoch that would overrun max_minutes, if it is as long as the last."""
        if options.max_minutes is None or epoch == 1:
            return
        if torch.distributed.is_initialized():
            torch.distributed.barrier()  # every rank must read what the first has written
        seconds = [each["seconds"] for each in read_json(Path(options.output_dir, "history.json"))]
        if sum(seconds) + seconds[-1] > 60 * options.max_minutes:
            Path(options.output_dir, "out_of_time").touch()
            log.info("Out of time. Raise max_minutes from %g to go on.", options.max_minutes)
            raise TrainingEnded


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the system, only to fault them in again.

    It keeps up to twice the largest block that was ever freed, if that is below 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def _atomic_saves() -> Iterator[None]:
    """ESPnet calls torch.save on the files themselves, and offers no hook around that."""
    save_in_place = torch.save

    def save(state: Any, path: Path) -> None:
        # Through memory, since torch turns a full disk into an error about its own offsets.
        save_in_place(state, content := io.BytesIO())
        with replacing(path) as scratch:
            scratch.write_bytes(content.getbuffer())
        if path.name == _CHECKPOINT:
            log.info("%s", describe(_write_history(path.parent, state)[-1]))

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
    records = history(_reporter(checkpoint))
    write_json(folder / "history.json", records)
    return records


def _keep_an_early_stop(reporter: Reporter, options: Options) -> None:
    """ESPnet looks at its patience only after an epoch, so it would train one more."""
    patience, criterion = options.patience, options.early_stopping_criterion
    if patience is not None and reporter.check_early_stopping(patience, *criterion):
        options.max_epoch = reporter.get_epoch()


def _finish_saving(
    folder: Path, checkpoint: dict[str, Any], criteria: Iterable[tuple[str, str, str]]
) -> None:
    """Redo what follows a checkpoint's write, in case the run was killed right after it."""
    reporter = _reporter(checkpoint)
    _write_history(folder, checkpoint)
    links = {"latest.pth": reporter.get_epoch()}
    torch.save(checkpoint["model"], folder / f"{reporter.get_epoch()}epoch.pth")
    for phase, key, mode in criteria:
        if reporter.has(phase, key):
            links[f"{phase}.{key}.best.pth"] = reporter.get_best_epoch(phase, key, mode)
    for name, epoch in links.items():
        with replacing(folder / name) as scratch:
            scratch.symlink_to(f"{epoch}epoch.pth")
