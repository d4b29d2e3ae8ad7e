"""An experiment folder, and whether it belongs to the data and the config at hand."""

import argparse
import json
import logging
from functools import cached_property
from itertools import count
from typing import Any

from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import read_json, read_yaml, write_json
from p2a_plugin.stages.products import NeedsStage, Products

log = logging.getLogger(__name__)


class Experiment:
    def __init__(self, products: Products) -> None:
        self.products, self.recipe = products, products.recipe
        self.folder = self.recipe.experiment_dir
        self._record_file = self.folder / "experiment.json"

    @property
    def history(self) -> list[dict[str, float]]:
        file = self.folder / "history.json"
        return read_json(file) if file.exists() else []

    def finished(self, config_too: bool = True) -> bool:
        """Training ran to its end; with `config_too`, under the limit of epochs asked for now."""
        record = self._record()
        same_limit = not config_too or record.get("max_epoch") == self._max_epoch
        return bool(record.get("finished")) and same_limit

    def mismatch(self, config_too: bool = True) -> str | None:
        """How what the folder holds differs from what is asked for, if it does."""
        record = self._record()
        if not record:
            return "has no record of what it was trained on"
        if record["data"] != self.products.training_sources:
            return "was trained on other data"
        if config_too and record["settings"] != self._settings:
            return f"was trained with settings other than {self.recipe.train_config} gives now"
        if config_too and self._max_epoch is not None and len(self.history) > self._max_epoch:
            return f"was trained for more than {self._max_epoch} epochs"
        return None

    def claim(self) -> None:
        """Make the folder this run's own. An unrelated experiment is moved, never resumed."""
        holds_work = self.history or any(self.folder.glob("*.pth"))
        if holds_work and (mismatch := self.mismatch()):
            names = (self.folder.with_name(f"{self.folder.name}.old{n}") for n in count(1))
            aside = next(name for name in names if not name.exists())
            self.folder.rename(aside)
            log.warning("%s %s. It is now %s; training afresh.", self.folder, mismatch, aside)
        self.record(finished=False)

    def record(self, finished: bool) -> None:
        record = {"data": self.products.training_sources, "settings": self._settings}
        write_json(self._record_file, record | {"max_epoch": self._max_epoch, "finished": finished})

    def disown_if_inputs_changed(self) -> None:
        """Training reads the dumps as it goes, and another run may have rewritten them."""
        try:
            self.products.require_before(6)
        except NeedsStage:
            self._record_file.unlink()
            raise UserError(
                f"{self.recipe.dumpdir} or the statistics changed while {self.folder} trained, so "
                "it will not be used. Give runs on other data their own --dumpdir and --expdir."
            ) from None

    def require_weights(self) -> None:
        """Refuse a model that is absent, or that the present data and config would not give."""
        if self.recipe.download_model:
            return
        if not self.history:
            cause = f"{self.folder} holds no trained model"
        elif mismatch := self.mismatch(config_too=self.recipe.config_named):
            cause = f"{self.folder} {mismatch}"
        elif self.recipe.weights.exists():
            return
        elif self.finished(config_too=self.recipe.config_named):
            held = ", ".join(sorted(path.name for path in self.folder.glob("*.pth")))
            raise UserError(f"{self.recipe.weights}: no such weights. The folder has {held}.")
        else:
            cause = f"{self.recipe.weights} is missing"
        self.products.require_before(6)
        raise NeedsStage(6, cause)

    def _record(self) -> dict[str, Any]:
        return read_json(self._record_file) if self._record_file.exists() else {}

    @property
    def _settings(self) -> str:
        return self._request[0]

    @property
    def _max_epoch(self) -> int | None:
        return self._request[1]

    @cached_property
    def _request(self) -> tuple[str, int | None]:
        """The settings, and apart from them max_epoch: raising it continues the same run."""
        config = read_yaml(self.recipe.train_config)
        parser = argparse.ArgumentParser("--train_args", add_help=False, allow_abbrev=False)
        parser.add_argument("--max_epoch", type=int, default=config.pop("max_epoch", None))
        limit, others = parser.parse_known_args(self.recipe.train_args)
        return json.dumps([config, others], sort_keys=True, default=str), limit.max_epoch
