"""What one model reads from the data folders, and where stages 3 to 5 keep it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

from p2a_plugin.formats import data_folder
from p2a_plugin.formats.kaldi import read_matrix, read_table
from p2a_plugin.inputs.base import Input, Source
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline import purposes
from p2a_plugin.pipeline.datasets import Datasets
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stage_output import StageOutput
from p2a_plugin.pipeline.targets import Targets


class ModelData:
    def __init__(self, recipe: Recipe, spec: ModelSpec | None = None) -> None:
        """Without `spec`, the model is the one that the recipe's config describes."""
        self.recipe, self.sets, self._spec = recipe, Datasets(recipe, self._needs_labels), spec
        self._sources: dict[str, dict[str, Source]] = {}
        self._digests: dict[tuple[str, str], str] = {}

    @cached_property
    def spec(self) -> ModelSpec:
        return (self._spec or self.recipe.config.spec).pinned()

    @cached_property
    def targets(self) -> Targets:
        settings = self.spec.targets
        return Targets(self.sets, settings.drift_width if settings.drift_normalisation else None)

    @property
    def training_sets(self) -> tuple[str, str]:
        return self.recipe.train_set, self.recipe.valid_set

    def sources(self, name: str) -> dict[str, Source]:
        """Return a set's utterances by id, or refuse a set that lacks one of the model's inputs."""
        if name not in self._sources:
            data = self.sets[name]
            tables = {kind.name: kind.require(data) for kind in self.spec.inputs}
            channel = self.spec.as_config().get("frontend_conf", {}).get("channel")
            audio, sources = data.audio(), {}
            for utterance in data.utterances:
                key = utterance.name
                entries = {kind: table[key] for kind, table in tables.items() if key in table}
                sources[key] = Source(utterance.labels, audio.get(key), channel, entries=entries)
            self._sources[name] = sources
        return self._sources[name]

    def dumped_sources(self, name: str) -> dict[str, Source]:
        """Return `sources`, with those of stage 3's features that are exact and up to date."""
        sources = dict(self.sources(name))
        for feature in self.spec.feature_inputs:
            is_exact = not feature.is_compact(sources)
            if is_exact and (output := self.input_dump(feature, name)).is_current():
                for key, location in read_table(output.file).items():
                    read: Callable[[], Any] = partial(read_matrix, output.file, key, location)
                    old = sources[key]
                    dumped = {**old.dumped, feature.name: (read, speech_span(old.labels)[1])}
                    sources[key] = replace(old, dumped=dumped)
        return sources

    def digest(self, name: str) -> str:
        """Return a digest of all that the model reads from a set."""
        inputs = "".join(self._digest(model_input, name) for model_input in self.spec.inputs)
        return self.targets.digest(self.sets[name]) + inputs

    @property
    def training_digests(self) -> dict[str, str]:
        return dict(zip(("train", "valid"), map(self.digest, self.training_sets), strict=True))

    def target_dump(self, name: str) -> StageOutput:
        folder = self.recipe.dumpdir / name / self.targets.name
        files = *data_folder.FILES, *data_folder.LABEL_FILES, "ema.ark"
        return _dump(folder, files, self.targets.digest(self.sets[name]))

    def input_dump(self, model_input: Input, name: str) -> StageOutput:
        folder = self.recipe.dumpdir / name / model_input.dump_files[0].parent
        digest = self.sets[name].digest + self._digest(model_input, name)
        return _dump(folder, tuple(file.name for file in model_input.dump_files), digest)

    def tokens(self, model_input: Input) -> StageOutput:
        file = self.recipe.dumpdir / "token_list" / model_input.tokens_file
        digest = self.sets.train.digest + self._digest(model_input, self.recipe.train_set)
        return StageOutput(4, file.parent, (file.name,), {"train": digest}, purposes.DUMP)

    def statistics(self) -> StageOutput:
        features = self.spec.feature_inputs
        streams = "ema", "present", *(feature.name for feature in features)
        sums = [f"train/{stream}_stats.npz" for stream in streams]
        parts = "p2a_stats", *(feature.folder_name for feature in features), self.targets.name
        folder = self.recipe.expdir / "_".join(filter(None, parts))
        sources = {
            role: self.targets.digest(self.sets[name])
            + "".join(self._digest(feature, name) for feature in features)
            for role, name in zip(("train", "valid"), self.training_sets, strict=True)
        }
        files = "train/ema_shape", "valid/ema_shape", *sums
        return StageOutput(5, folder, files, sources, purposes.STATISTICS)

    def require_before(self, stage: int) -> None:
        """Name the earliest stage on the way to training that has to run before `stage`."""
        self.sets.train  # noqa: B018  (missing data are named before a fault of the config)
        names, inputs = self.training_sets, self.spec.inputs
        outputs = [self.target_dump(name) for name in names]
        dumped = [model_input for model_input in inputs if model_input.dump_files]
        outputs += [self.input_dump(*pair) for pair in product(dumped, names)]
        outputs += [self.tokens(model_input) for model_input in inputs if model_input.tokens_key]
        for output in *outputs, self.statistics():
            if output.stage < stage:
                output.require()

    def _needs_labels(self) -> bool:
        return self.spec.reads("labels")

    def _digest(self, model_input: Input, name: str) -> str:
        if (model_input.name, name) not in self._digests:
            self._digests[model_input.name, name] = model_input.digest(self.sources(name))
        return self._digests[model_input.name, name]


def _dump(folder: Path, files: tuple[str, ...], digest: str) -> StageOutput:
    # ESPnet follows the scp's absolute path to the archive, so a copied dump would be another's.
    sources = {"data": digest, "folder": str(folder.resolve())}
    return StageOutput(3, folder, files, sources, purposes.DUMP)
