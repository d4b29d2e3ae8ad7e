"""The options of a run with their defaults filled in, and the folders that follow from them."""

import argparse
import os
import re
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, read_yaml, write_json
from p2a_plugin.core.ownership import file_digest, folder_conflict
from p2a_plugin.corpora.corpus import Part
from p2a_plugin.formats import packed
from p2a_plugin.models.locate import locate
from p2a_plugin.pipeline import purposes
from p2a_plugin.pipeline.corpus_list import listed_parts, located
from p2a_plugin.pipeline.options import normalised
from p2a_plugin.pipeline.release_1 import adopt_folders
from p2a_plugin.pipeline.shipped import CORPUS_DEFAULTS, CorpusDefaults, find_config

if TYPE_CHECKING:
    from p2a_plugin.models.config import Config

_TRAINED_WITH = "trained_with.json"


@dataclass(frozen=True)
class Recipe:
    """usage.txt describes the fields that are options."""

    corpus: str
    corpus_dir: Path | None
    # False if the corpus is only the default, so that data from any corpus will do.
    corpus_named: bool
    # The corpora that stage 1 joins: the corpus's own list, or else the config's.
    corpora: tuple[Part, ...]
    tier: str | None
    speakers: tuple[str, ...]
    # None leaves the choice to the corpus.
    test_speakers: tuple[str, ...] | None
    exclude: tuple[str, ...]
    url: str | None
    overlay: tuple[tuple[int, int], ...]
    datadir: Path
    dumpdir: Path
    expdir: Path
    train_set: str
    valid_set: str
    test_sets: tuple[str, ...]
    train_config: Path
    train_args: tuple[str, ...]
    tag: str
    # False if --tag alone picks an experiment, whichever config trained it.
    config_named: bool
    inference_config: Path
    inference_args: tuple[str, ...]
    inference_model: str
    download_model: Path | None
    network: str | None
    study: Path | None
    hf_repo: str | None
    hf_public: bool
    corpus_licence: str | None
    nj: int | None
    inference_nj: int | None
    ngpu: int
    num_nodes: int
    train_cmd: tuple[str, ...]
    decode_cmd: tuple[str, ...]
    gpu_inference: bool

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "Recipe":
        listed = _listed_in_config(args)
        corpus = args.corpus or ("folder" if args.corpus_dir or listed else _default_corpus())
        defaults = CORPUS_DEFAULTS.get(corpus, CorpusDefaults())
        home = args.recipe_dir or (args.recipes / corpus / "p2a1" if args.recipes else Path())
        home = Path(os.path.relpath(home))
        if defaults.parts:
            listed = (Part(corpus, str(args.corpus_dir or "")),)
        values: dict[str, Any] = vars(args) | {
            "corpus": corpus,
            "corpora": tuple(located(listed, partial(_home_of, home))),
            "corpus_dir": args.corpus_dir or defaults.corpus_dir(home),
            "corpus_named": bool(args.corpus or args.corpus_dir or listed),
            "test_sets": args.test_sets or (args.valid_set, "test"),
            "download_model": args.download_model and locate(args.download_model),
            "config_named": bool(args.train_config or args.train_args or not args.tag),
            "inference_config": find_config(args.inference_config or Path("decode"), home),
            "study": args.study and find_config(args.study, home),
        }
        values |= {f"{n}dir": values[f"{n}dir"] or home / n for n in ("data", "dump", "exp")}
        earlier = _trained_with(values["expdir"] / args.tag) if args.tag else None
        if args.train_config:
            values["train_config"] = find_config(args.train_config, home)
        else:
            default = find_config(Path(defaults.config), home)
            values["train_config"] = earlier[0] if earlier else default
            if earlier and not args.train_args:
                values["train_args"] = earlier[1]
            elif (
                defaults.epochs
                and not args.study
                and values["train_config"].resolve() == default.resolve()
            ):
                values["train_args"] = "--max_epoch", str(defaults.epochs), *args.train_args
        values["tag"] = args.tag or _default_tag(args, values)[:200]
        recipe = cls(**{field.name: values[field.name] for field in fields(cls)})
        adopt_folders(recipe.datadir, recipe.dumpdir, recipe.experiment_dir)
        is_taken = recipe.download_model and folder_conflict(recipe.experiment_dir, recipe.purpose)
        if is_taken and not args.tag:
            values["tag"] += f"_{file_digest(recipe.weights)[:8]}"
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    def __post_init__(self) -> None:
        for name in self.tag, self.train_set, self.valid_set, *self.test_sets:
            if Path(name).name != name or name in ("", ".."):
                raise UserError(f"{name!r} must be a plain name: it becomes a folder.")
        folders = {self.datadir.resolve(), self.dumpdir.resolve(), self.experiment_dir.resolve()}
        if len(folders) < 3:
            raise UserError("--datadir, --dumpdir and the experiment must be different folders.")

    @cached_property
    def config(self) -> "Config":
        from p2a_plugin.formats.data_folder import LSF_TABLE
        from p2a_plugin.models.config import Config

        has_lsf = (self.datadir / self.train_set / LSF_TABLE).exists()
        return Config.read(self.train_config, self.train_args, has_lsf)

    @property
    def batch_frames(self) -> int:
        """The frames that stage 7 predicts at once."""
        words = (word.removeprefix("--").partition("=") for word in normalised(self.inference_args))
        config = read_yaml(self.inference_config) | {key: value for key, _, value in words}
        frames = str(config.get("batch_frames"))
        if config.keys() != {"batch_frames"} or not frames.isdecimal() or int(frames) < 1:
            raise UserError(
                f"{self.inference_config} and --inference_args take only batch_frames, above 0."
            )
        return int(frames)

    @property
    def experiment_dir(self) -> Path:
        return self.expdir / self.tag

    @property
    def purpose(self) -> str:
        """What `experiment_dir` is for."""
        if self.download_model:
            return purposes.scores_of(file_digest(self.weights))
        return purposes.STUDY if self.study else purposes.EXPERIMENT

    @property
    def weights(self) -> Path:
        if self.download_model and self.download_model.is_dir():
            return self.download_model / packed.WEIGHTS
        return self.download_model or self.experiment_dir / self.inference_model

    @property
    def processes(self) -> int:
        """The number of processes that share each training batch."""
        return self.num_nodes * max(self.ngpu, 1)

    def remember_config(self, folder: Path) -> None:
        """Record the config, so that the tag alone never trains another model in its place."""
        config = os.path.relpath(self.train_config.resolve(), folder.resolve())
        write_json(folder / _TRAINED_WITH, {"config": config, "train_args": self.train_args})


def _listed_in_config(args: argparse.Namespace) -> tuple[Part, ...]:
    """Return the config's `corpora`, unless the command line names a corpus."""
    if not args.train_config or args.corpus_dir or args.corpus not in (None, "folder"):
        return ()
    return listed_parts(find_config(args.train_config, args.recipe_dir or Path()))


def _home_of(home: Path, corpus: str) -> Path:
    """Return the corpus's own recipe if it lies beside this one, so that they share downloads."""
    beside = home.resolve().parent.parent / corpus / "p2a1"
    return beside if beside.is_dir() else home


def _default_corpus() -> str:
    return "mngu0" if os.environ.get("MNGU0") else "demo"


def _default_tag(args: argparse.Namespace, values: dict[str, Any]) -> str:
    if args.study:
        return f"study_{args.study.stem}"
    if args.download_model:
        # An experiment's folder goes by its zip, since its own name is the tag of a training.
        is_folder = Path(args.download_model).is_dir()
        name = (values["download_model"] if is_folder else Path(args.download_model)).name
        return re.sub(r"[^\w.@-]+", "_", name.removesuffix(".zip")) or "shared"
    # A larger budget must find the experiment that it continues.
    words = re.sub(r"--max_minutes[ =]\S+", "", " ".join(args.train_args))
    return values["train_config"].stem + re.sub(r"[^\w.]+", "_", words).rstrip("_")


def _trained_with(experiment: Path) -> tuple[Path, tuple[str, ...]] | None:
    """Return the config and the --train_args that an experiment was last started with."""
    if not (file := experiment / _TRAINED_WITH).is_file():
        return None
    saved = read_json(file)
    return Path(os.path.relpath(experiment.resolve() / saved["config"])), tuple(saved["train_args"])
