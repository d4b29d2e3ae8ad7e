"""An experiment's folder, and whether it belongs to the data and the config at hand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import filelock

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import read_json, read_yaml, remove_leftovers, write_json
from p2a_plugin.core.ownership import (
    claim_folder,
    file_digest,
    foreign_files,
    is_ours,
    move,
    purpose_of,
    remove,
    set_purpose,
)
from p2a_plugin.formats.kaldi import repoint
from p2a_plugin.formats.packed import Packed
from p2a_plugin.formats.predictions import optional_files
from p2a_plugin.models.locate import locate
from p2a_plugin.models.speakers import Speakers
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.pipeline import purposes
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stage_output import NeedsStage, StageOutput

log = logging.getLogger(__name__)

REPORTS = "RESULTS.md", "report.html"
_PRETRAINED_ON = "pretrained_on.json"
# Patterns of what ESPnet saves in training, other than the best weights.
CHECKPOINTS = "checkpoint.pth", "latest.pth", "*epoch.pth", "*.*.ave*.pth"
_ESPNET_LOGS = "config.yaml", "train.log", "tensorboard", "images", "wandb"
_WRITTEN_BY_ESPNET = *CHECKPOINTS, *_ESPNET_LOGS, "*.*.best.pth", "out_of_time"


class Experiment:
    def __init__(self, data: ModelData) -> None:
        self.data, self.recipe = data, data.recipe
        self.folder = self.recipe.experiment_dir
        self._record_file = self.folder / "experiment.json"

    @classmethod
    def trained(cls, recipe: Recipe) -> "Experiment":
        """Open the model that stages 7 to 10 use, or name the stage that has to run first."""
        spec, saved = None, recipe.experiment_dir / "config.yaml"
        if recipe.download_model:
            spec = ModelSpec.parse(Packed.read(recipe.download_model).config, recipe.download_model)
        elif not recipe.config_named and saved.exists():
            spec = ModelSpec.parse(read_yaml(saved), saved)
        experiment = cls(ModelData(recipe, spec))
        for name in recipe.test_sets:
            experiment.data.sets[name]  # a fault in any set is reported before work on the first
        if not recipe.download_model:
            experiment._require_weights()
        return experiment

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

    @cached_property
    def learnt_elsewhere(self) -> dict[str, Any]:
        """What a downloaded or pretrained model has learnt from, under the keys of `Speakers`."""
        if self.recipe.download_model:
            return _learnt_by(self.recipe.download_model)
        if (file := self.folder / _PRETRAINED_ON).exists():
            return read_json(file)
        from_scratch = not read_yaml(self.folder / "config.yaml").get("pretrained")
        return {"learnt": [], "learnt_is_complete": from_scratch, "credits": []}

    def predictions(self, name: str) -> StageOutput:
        folder, weights = self.folder / name, file_digest(self.recipe.weights)
        # Before version 2, predictions held the trend and knew no speakers.
        sources = {"data": self.data.digest(name), "weights": weights, "version": "2"}
        files = ["ema.scp", "ema.ark", "channels", "model.json"]
        files += [path.name for path in optional_files(folder)]
        return StageOutput(7, folder, files, sources, purposes.PREDICTIONS)

    def finished(self) -> bool:
        """Return whether training ran to its end, under the limits of any named config."""
        limits = self.recipe.config.limits if self.recipe.config_named else {}
        record = self._record()
        same_limits = all(record.get(key) == limit for key, limit in limits.items())
        return bool(record.get("finished")) and same_limits

    def mismatch(self) -> str | None:
        """Return how what the folder holds differs from what is asked for, if it does."""
        if not (record := self._record()):
            return "has no record of what it was trained on"
        if record["data"] != self.data.training_digests:
            unpooled = "was trained by release 0.1.0, which did not give speakers one average mouth"
            return unpooled if self._learnt_unpooled() else "was trained on other data"
        if not self.recipe.config_named:
            return None
        config = self.recipe.config
        if record["settings"] != config.settings:
            return f"was trained with settings other than {self.recipe.train_config} gives now"
        for name, digest in self._named_digests().items():
            if record.get("started_from", {}).get(name, digest) != digest:
                return f"started from an earlier {name}"
        if len(self.history) > (limit := config.training.max_epoch or len(self.history)):
            return f"was trained for more than {limit} epochs"
        return None

    def claim(self) -> None:
        """Make the folder ready to train in. An unrelated experiment is moved, never resumed."""
        claim_folder(self.folder, purposes.EXPERIMENT, "--tag")
        holds_work = self.history or any(self.folder.glob("*.pth"))
        if holds_work and (mismatch := self.mismatch()):
            self._move_aside(mismatch)
        else:
            self.recipe.remember_config(self.folder)
            self._shelve_results()
        if pretrained := self.recipe.config.training.pretrained:
            write_json(self.folder / _PRETRAINED_ON, _learnt_by(locate(pretrained)))
        else:
            remove(self.folder / _PRETRAINED_ON)  # from a run that ended before its first epoch
        remove_leftovers(self.folder)
        self.record(finished=False)

    def record(self, finished: bool) -> None:
        config = self.recipe.config
        record = {"data": self.data.training_digests, "settings": config.settings, **config.limits}
        started = self._record().get("started_from") if self.history else None
        facts = {"started_from": started or self._named_digests(), "finished": finished}
        write_json(self._record_file, record | facts)

    def disown_if_inputs_changed(self) -> None:
        """Disown the experiment if another run rewrote the dumps that training was reading."""
        try:
            self.data.require_before(6)
        except NeedsStage:
            self._record_file.unlink()
            raise UserError(
                f"{self.recipe.dumpdir} or the statistics changed while {self.folder} trained, so "
                "it will not be used. Give runs on other data their own --dumpdir and --expdir."
            ) from None

    def _move_aside(self, mismatch: str) -> None:
        files = *self.recipe.config.named_files, self.recipe.train_config
        needed = [path for path in files if self.folder.resolve() in path.resolve().parents]
        if kept := needed or list(foreign_files(self.folder, _WRITTEN_BY_ESPNET)):
            why = "this run reads" if needed else "p2a did not write as it stands"
            raise UserError(
                f"{self.folder} {mismatch}, and holds {first_few(map(str, kept))}, which {why}. "
                "Give another --tag, or move that elsewhere."
            )
        aside = _free_name(self.folder.with_name(f"{self.folder.name}.old"))
        # This is written first, so that a full disk cannot leave the tag without its config.
        self.recipe.remember_config(fresh := self.folder.with_name(f".{self.folder.name}.new"))
        set_purpose(fresh, purposes.EXPERIMENT)
        self.folder.rename(aside)
        fresh.rename(self.folder)
        log.warning("%s %s. It is now %s; training afresh.", self.folder, mismatch, aside)
        _repoint_archives(aside)

    def _shelve_results(self) -> None:
        """Move the results of stages 7 to 9 aside, since more training will outdate them."""
        files = *(self.folder / name for name in REPORTS), *self.folder.glob("p2a_*.zip")
        sets = [path for path in self.folder.iterdir() if purpose_of(path) == purposes.PREDICTIONS]
        untouched = [folder for folder in sets if not any(foreign_files(folder))]
        if results := [*filter(is_ours, files), *untouched]:
            shelf = _free_name(self.folder / "earlier_results")
            for path in results:
                move(path, shelf)
            log.info("The results of the weights so far are now in %s.", shelf)
            _repoint_archives(shelf)

    def _require_weights(self) -> None:
        recipe = self.recipe
        if self._learnt_unpooled():
            self.data.targets = self.data.targets.unpooled()
        if not (recipe.config_named or self.folder.exists()):
            raise UserError(
                f"{self.folder}: no such experiment. Check --tag, --expdir and --corpus, or "
                "train it from --stage 3."
            )
        if not self.history:
            cause = f"{self.folder} holds no trained model"
        elif mismatch := self.mismatch():
            cause = f"{self.folder} {mismatch}"
        elif recipe.weights.exists():
            return
        elif self.finished():
            held = ", ".join(sorted(path.name for path in self.folder.glob("*.pth")))
            raise UserError(f"{recipe.weights}: no such weights. The folder has {held}.")
        else:
            cause = f"{recipe.weights} is missing"
        self.data.require_before(6)
        raise NeedsStage(6, cause)

    def _learnt_unpooled(self) -> bool:
        """Return whether the model learnt these data as release 0.1.0 gave several speakers."""
        if (learnt := self._record().get("data")) in (None, self.data.training_digests):
            return False
        earlier = copy(self.data)
        earlier.targets = self.data.targets.unpooled()
        return learnt == earlier.training_digests

    def _named_digests(self) -> dict[str, str]:
        files = filter(Path.is_file, self.recipe.config.named_files)
        return {str(path): file_digest(path) for path in files}

    def _record(self) -> dict[str, Any]:
        return read_json(self._record_file) if self._record_file.exists() else {}


def _learnt_by(packed: Path) -> dict[str, Any]:
    speakers = Speakers.from_json(Packed.read(packed).speaker, packed)
    return speakers.model_dump(include={"learnt", "learnt_is_complete", "credits"})


def _free_name(stem: Path) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{stem}{number}")).exists())


def _repoint_archives(folder: Path) -> None:
    """Update each scp's absolute paths, which would otherwise lead to the new experiment."""
    for scp in folder.rglob("*.scp"):
        if is_ours(scp) and scp.with_suffix(".ark").exists():
            repoint(scp)


@contextmanager
def exclusively(recipe: Recipe) -> Iterator[None]:
    """Refuse a second run on the same experiment."""
    try:
        held = filelock.FileLock(recipe.expdir / f".{recipe.tag}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{recipe.experiment_dir} is being trained by another run.") from None
    with held:
        yield
