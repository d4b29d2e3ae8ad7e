"""What stages 1 to 5 and 7 leave, and whether it still follows from their inputs."""

import copy
import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import file_digest, read_yaml
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.drift import Drift, drift_width
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.formats import data_folder
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import read_table
from p2a_plugin.formats.packed import Packed
from p2a_plugin.formats.predictions import optional_files
from p2a_plugin.inputs.frontends.frontend import CORPUS_LSF, Frontend, input_kinds
from p2a_plugin.inputs.phones import phone_input_kinds
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.inputs.units import DEFAULT_UNIT_COUNT
from p2a_plugin.phonetics.durations import Durations
from p2a_plugin.phonetics.timed_phones import trim_silence
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.request import Request
from p2a_plugin.pipeline.stage_output import NeedsStage, Product


class Products:
    def __init__(self, recipe: Recipe, trained: bool = False) -> None:
        """`trained` is for the stages that use a model, which then decides the inputs."""
        self.recipe, self._trained = recipe, trained
        self._speech: dict[str, Speech] = {}
        self._data: dict[str, DataFolder] = {}
        self._checked: set[Origin] = set()

    def for_seed(self, recipe: Recipe) -> "Products":
        """Of a recipe that differs only in its seed and its tag. What has been read is shared."""
        other = copy.copy(self)
        other.recipe, other.request = recipe, Request.of(recipe)
        return other

    def data(self, name: str) -> DataFolder:
        """Stage 1's folder, or a hand-made one, with the training set's order of channels."""
        if name not in self._data:
            folder = self.recipe.datadir / name
            self._require_prepared(folder)
            data = DataFolder.read(folder)
            if kept := [each.name for each in data.utterances if each.name in self.recipe.exclude]:
                raise NeedsStage(1, f"{folder} still holds {first_few(kept)}, despite --exclude")
            if name != self.recipe.train_set:
                data = data.select(self.train.channels)
            check_speech(data)
            self._data[name] = data
        return self._data[name]

    @property
    def train(self) -> DataFolder:
        return self.data(self.recipe.train_set)

    @property
    def valid(self) -> DataFolder:
        return self.data(self.recipe.valid_set)

    @cached_property
    def request(self) -> Request:
        return Request.of(self.recipe)

    @cached_property
    def _config(self) -> tuple[dict[str, Any], Path]:
        """The settings that decide the model's inputs and targets, and their file."""
        recipe, saved = self.recipe, self.recipe.experiment_dir / "config.yaml"
        if self._trained and recipe.download_model:
            return Packed.read(recipe.download_model).config, recipe.download_model
        if self._trained and not recipe.config_named and saved.exists():
            return read_yaml(saved), saved
        config, has_lsf = self.request.config, (self.train.path / data_folder.LSF_TABLE).exists()
        if has_lsf and config.get("frontend", "lsf") == "lsf":
            config = config | {"frontend": CORPUS_LSF}
        return config, recipe.train_config

    @cached_property
    def frontend(self) -> Frontend | None:
        """None for a model that takes only phones."""
        frontend = Frontend.from_config(*self._config)
        return frontend and frontend.pinned()

    @cached_property
    def takes_phones(self) -> bool:
        if takes := "phones" in input_kinds(*self._config):
            self._require_labels(self.train)
        return takes

    @property
    def phone_inputs(self) -> list[str]:
        return phone_input_kinds(*self._config)

    @property
    def unit_count(self) -> int:
        return self._config[0].get("unit_count", DEFAULT_UNIT_COUNT)

    @cached_property
    def drift_width(self) -> float | None:
        return drift_width(*self._config)

    @cached_property
    def drift(self) -> Drift | None:
        return Drift(trimmed(self.train), self.drift_width) if self.drift_width else None

    @cached_property
    def durations(self) -> Durations | None:
        """None without labels."""
        if self.train.unlabelled or self.valid.unlabelled:
            return None
        return Durations.fit(
            *([n.labels for n in each.utterances] for each in (self.train, self.valid))
        )

    def targets(self, name: str) -> list[Utterance]:
        """What a model learns from a set: its speech, less any drift."""
        utterances = trimmed(self.data(name))
        return list(map(self.drift.remove, utterances)) if self.drift else utterances

    def speech(self, name: str) -> Speech:
        assert self.frontend is not None
        if name not in self._speech:
            self._speech[name] = Speech(self.data(name), self.frontend)
        return self._speech[name]

    def dumped_features(self, name: str) -> dict[str, tuple[Path, str]]:
        """For `Speech.dumped`. Empty unless stage 3 has left them, up to date."""
        product = self.features(name)
        table = read_table(scp := product.folder / "feats.scp") if product.is_current() else {}
        return {key: (scp, location) for key, location in table.items()}

    def digest(self, name: str) -> str:
        """Of all that the model reads from a set."""
        if self.takes_phones:
            self._require_labels(self.data(name))
        return self._targets_digest(name) + (self.speech(name).digest if self.frontend else "")

    @property
    def training_sources(self) -> dict[str, str]:
        recipe = self.recipe
        return {"train": self.digest(recipe.train_set), "valid": self.digest(recipe.valid_set)}

    def dump(self, name: str) -> Product:
        folder = self.recipe.dumpdir / name / self._drift_name
        # The scp names its archive by an absolute path, so a copied dump is another's.
        sources = {"data": self._targets_digest(name), "folder": str(folder.resolve())}
        return Product(
            3, folder, (*data_folder.FILES, *data_folder.LABEL_FILES, "ema.ark"), sources
        )

    def features(self, name: str) -> Product:
        folder = self.recipe.dumpdir / name / self.speech(name).frontend.folder_name
        digest = self.data(name).digest + self.speech(name).digest
        sources = {"data": digest, "folder": str(folder.resolve())}
        return Product(3, folder, ("feats.scp", "feats.ark"), sources)

    def tokens(self) -> Product:
        """The token list, and then any SentencePiece model."""
        units = "units" in self.phone_inputs
        folder = self.recipe.dumpdir / "token_list" / (f"units{self.unit_count}" * units)
        files = "tokens.txt", *["units.model"] * units
        return Product(4, folder, files, {"train": self.train.digest})

    def stats(self) -> Product:
        files = (
            "train/ema_shape",
            "valid/ema_shape",
            "train/ema_stats.npz",
            "train/present_stats.npz",
        )
        speech = ["train/speech_stats.npz"] if self.frontend else []
        parts = "p2a_stats", self.frontend and self.frontend.folder_name, self._drift_name
        folder = self.recipe.expdir / "_".join(part for part in parts if part)
        return Product(5, folder, (*files, *speech), self.training_sources)

    def predictions(self, name: str) -> Product:
        sources = {"data": self.digest(name), "weights": file_digest(self.recipe.weights)}
        folder = self.recipe.experiment_dir / name
        files = ["ema.scp", "ema.ark", "channels", "model.json"]
        files += [path.name for path in optional_files(folder)]
        return Product(7, folder, files, sources | {"folder": str(folder.resolve())})

    def require_before(self, stage: int) -> None:
        """Name the earliest stage on the way to training that has to run before `stage`."""
        names = self.recipe.train_set, self.recipe.valid_set
        inputs = [*map(self.features, names if self.frontend else ())]
        inputs += [self.tokens()] if self.takes_phones else []
        for product in *map(self.dump, names), *inputs, self.stats():
            if product.stage < stage:
                product.require()

    @property
    def _drift_name(self) -> str:
        return f"drift{self.drift_width:g}" if self.drift_width else ""

    def _targets_digest(self, name: str) -> str:
        data = self.data(name)
        if self.drift is None:
            return data.digest
        offsets = np.array([self.drift.offset(each) for each in data.utterances])
        return data.digest + hashlib.sha256(offsets.tobytes()).hexdigest()

    def _require_labels(self, data: DataFolder) -> None:
        if data.unlabelled:
            raise UserError(
                f"{self._config[1]} takes phones, but {data.path} has no labels for "
                f"{first_few(data.unlabelled)}. Add them, or use a model from speech, such as "
                "--train_config conf/tuning/train_tmdn.yaml."
            )

    def _require_prepared(self, folder: Path) -> None:
        for file in data_folder.FILES:
            if not (folder / file).exists():
                raise NeedsStage(1, f"{folder / file} is missing")
        origin = Origin.read(folder)
        if origin is None or origin in self._checked:
            return
        asked = self.recipe.corpus_dir if self.recipe.corpus_named else None
        if origin.signature is None:
            raise NeedsStage(1, f"{folder} was left half written")
        if asked and asked.exists() and asked.resolve() != Path(origin.root):
            raise NeedsStage(1, f"{folder} was prepared from {origin.root}, not from {asked}")
        if self.recipe.speakers and set(self.recipe.speakers) != set(origin.speakers.split()):
            raise NeedsStage(1, f"{folder} was not prepared with these --speakers")
        if origin.corpus_has_changed():
            raise NeedsStage(1, f"{origin.root} has changed since {folder} was prepared")
        self._checked.add(origin)


def trimmed(data: DataFolder) -> list[Utterance]:
    return [trim_silence(each) for each in data.utterances]


def check_speech(data: DataFolder) -> None:
    """Every utterance and every channel must have something to learn from or to score."""
    known = np.array([(~np.isnan(each.ema)).any(0) for each in trimmed(data)])
    names = [each.name for each in data.utterances]
    for kind, labels, axis in ("utterance", names, 1), ("channel", data.channels, 0):
        if empty := [label for label, ok in zip(labels, known.any(axis), strict=True) if not ok]:
            raise UserError(
                f"{data.path}: no positions during speech in {kind} {first_few(empty)}."
            )
