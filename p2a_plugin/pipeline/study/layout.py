"""Where a study keeps its runs. Each is an ordinary experiment of the recipe."""

from dataclasses import dataclass, replace
from pathlib import Path

from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.study.plan import Run


@dataclass(frozen=True)
class Layout:
    # Its experiment folder is the study's own.
    base: Recipe

    @property
    def folder(self) -> Path:
        return self.base.experiment_dir

    def fold_dir(self, fold: int) -> Path:
        return self.folder / f"fold{fold}"

    def recipe(self, run: Run, whole_corpus: bool = False) -> Recipe:
        recipe = replace(
            self.base,
            expdir=self.folder / "runs",
            tag=run.name,
            train_config=self.folder / "configs" / f"{run.name}.yaml",
            train_args=(),
            config_named=True,
            test_sets=(self.base.valid_set, self.base.test_sets[-1]),
            ngpu=min(self.base.ngpu, 1),
            num_nodes=1,
            study=None,
        )
        if run.fold is None or whole_corpus:
            return recipe
        home = self.fold_dir(run.fold)
        folders = {"datadir": home / "data", "dumpdir": home / "dump", "expdir": home / "runs"}
        sets = {"train_set": "train", "valid_set": "valid", "test_sets": ("valid", "test")}
        return replace(recipe, **folders, **sets)  # type: ignore[arg-type]

    def result_file(self, run: Run) -> Path:
        return self.recipe(run).experiment_dir / "result.json"

    def failure_file(self, run: Run) -> Path:
        return self.recipe(run).experiment_dir / "failed.txt"

    def is_over(self, run: Run) -> bool:
        return self.result_file(run).exists() or self.failure_file(run).exists()
