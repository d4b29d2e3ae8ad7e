"""An experiment folder, and whether it belongs to the data and the config at hand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import filelock

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, remove_leftovers, write_json
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stage_output import NeedsStage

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

    @property
    def best_epoch(self) -> int:
        return int(min(self.history, key=lambda record: record["valid_loss"])["epoch"])

    @property
    def out_of_time(self) -> bool:
        return (self.folder / "out_of_time").exists()

    def finished(self, config_too: bool = True) -> bool:
        """Training ran to its end; with `config_too`, under the limits asked for now."""
        record = self._record()
        limits = self.products.request.limits if config_too else {}
        return bool(record.get("finished")) and all(record.get(k) == limits[k] for k in limits)

    def mismatch(self, config_too: bool = True) -> str | None:
        """How what the folder holds differs from what is asked for, if it does."""
        record = self._record()
        if not record:
            return "has no record of what it was trained on"
        if config_too and record["settings"] != self.products.request.settings:
            return f"was trained with settings other than {self.recipe.train_config} gives now"
        if record["data"] != self.products.training_sources:
            return "was trained on other data"
        if not config_too:
            return None
        limit = self.products.request.limits["max_epoch"]
        if isinstance(limit, int) and len(self.history) > limit:
            return f"was trained for more than {limit} epochs"
        return None

    def claim(self) -> None:
        """Make the folder this run's own. An unrelated experiment is moved, never resumed."""
        holds_work = self.history or any(self.folder.glob("*.pth"))
        if holds_work and (mismatch := self.mismatch()):
            names = (self.folder.with_name(f"{self.folder.name}.old{n}") for n in count(1))
            aside = next(name for name in names if not name.exists())
            # Written first, so that a full disk cannot leave the tag without its config.
            self.recipe.remember_config(fresh := self.folder.with_name(f".{self.folder.name}.new"))
            self.folder.rename(aside)
            fresh.rename(self.folder)
            log.warning("%s %s. It is now %s; training afresh.", self.folder, mismatch, aside)
        else:
            self.recipe.remember_config(self.folder)
        remove_leftovers(self.folder)
        self.record(finished=False)

    def record(self, finished: bool) -> None:
        request = self.products.request
        record = {"data": self.products.training_sources, "settings": request.settings}
        write_json(self._record_file, record | request.limits | {"finished": finished})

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
        if not (self.recipe.config_named or self.folder.exists()):
            raise UserError(
                f"{self.folder}: no such experiment. Check --tag, --expdir and --corpus, or "
                "train it from --stage 3."
            )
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


@contextmanager
def exclusively(recipe: Recipe) -> Iterator[None]:
    """Refuse a second run on the same experiment."""
    try:
        held = filelock.FileLock(recipe.expdir / f".{recipe.tag}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{recipe.experiment_dir} is being trained by another run.") from None
    with held:
        yield
