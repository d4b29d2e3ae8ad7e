"""Keeping an experiment resumable, though ESPnet writes its checkpoints in place."""

import io
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from espnet2.train.reporter import Reporter

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import atomically, write_json
from p2a_plugin.task.history import describe, history

log = logging.getLogger(__name__)


class Checkpoints:
    """The last whole checkpoint stands aside while ESPnet writes the next one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_saving = folder, False
        self._latest, self._previous = folder / "checkpoint.pth", folder / ".checkpoint.previous"

    def before_saving(self) -> None:
        self.is_saving = True
        if self._latest.exists():
            self._latest.replace(self._previous)

    def after_saving(self) -> None:
        if self.is_saving:
            self.is_saving = False
            log.info("%s", describe(self._record(_load(self._latest))))

    def recover(self, criteria: Iterable[tuple[str, str, str]]) -> None:
        """Go back from a checkpoint that was cut short, and redo what follows a whole one."""
        try:
            saved = _load(self._latest)
        except Exception as error:  # torch reports a torn file with errors of many classes
            if self._previous.exists():
                self._previous.replace(self._latest)
                return self.recover(criteria)
            if self._latest.exists() and (self.folder / "history.json").exists():
                raise UserError(f"{self._latest} is damaged: {error}") from None
            return self._latest.unlink(missing_ok=True)
        if "updates" in saved["model"] and "average_hidden" not in saved["model"]:
            _save(saved := _from_release_1(saved), self._latest)
        reporter = _reporter(saved)
        links = {"latest.pth": reporter.get_epoch()}
        _save(saved["model"], self.folder / f"{reporter.get_epoch()}epoch.pth")
        for phase, key, mode in criteria:
            if reporter.has(phase, key):
                links[f"{phase}.{key}.best.pth"] = reporter.get_best_epoch(phase, key, mode)
        for name, epoch in links.items():
            with atomically(self.folder / name) as scratch:
                scratch.symlink_to(f"{epoch}epoch.pth")
        self._record(saved)
        return None

    def _record(self, checkpoint: dict[str, Any]) -> dict[str, float]:
        """Write the learning curves for stages that import no torch. Return the last epoch's."""
        write_json(self.folder / "history.json", records := history(_reporter(checkpoint)))
        self._previous.unlink(missing_ok=True)
        return records[-1]


def _load(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)


def _save(state: dict[str, Any], path: Path) -> None:
    # Through memory, since torch turns a full disk into an error about its own offsets.
    torch.save(state, content := io.BytesIO())
    with atomically(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def _reporter(checkpoint: dict[str, Any]) -> Reporter:
    reporter = Reporter()
    reporter.load_state_dict(checkpoint["reporter"])
    return reporter


def _from_release_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Convert a checkpoint of 0.1.0, whose optimizer also held a second network, `learner`."""
    model, (optimizer,) = checkpoint["model"], checkpoint["optimizers"]
    names = [name for name in model if name.startswith("learner.")]
    learning = {name.removeprefix("learner."): model.pop(name) for name in names}
    optimizer["average"] = {"learning": learning, "updates": int(model.pop("updates"))}
    for group in optimizer["param_groups"]:
        group["params"] = group["params"][len(group["params"]) // 2 :]
    return checkpoint
