"""The options that every stage takes, and the folders that follow from them."""

import argparse
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_json
from p2a_plugin.corpora import CORPORA
from p2a_plugin.formats import packed
from p2a_plugin.models.locate import locate

_TRAINED_WITH = "trained_with.json"


@dataclass(frozen=True)
class Recipe:
    corpus: str
    corpus_dir: Path | None
    corpus_named: bool
    tier: str | None
    speakers: tuple[str, ...]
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
    # --tag alone picks an experiment, whichever config trained it.
    config_named: bool
    inference_config: Path
    inference_model: str
    download_model: Path | None
    hf_repo: str | None
    hf_public: bool
    corpus_licence: str | None
    nj: int | None
    inference_nj: int | None
    ngpu: int
    num_nodes: int
    # Words that start a command elsewhere, from cmd.sh.
    launcher: list[str]
    gpu_inference: bool

    @property
    def experiment_dir(self) -> Path:
        return self.expdir / self.tag

    @property
    def weights(self) -> Path:
        if self.download_model and self.download_model.is_dir():
            return self.download_model / packed.WEIGHTS
        return self.download_model or self.experiment_dir / self.inference_model

    def remember_config(self, folder: Path) -> None:
        """So that the tag alone never trains another model in this one's place."""
        config = os.path.relpath(self.train_config.resolve(), folder.resolve())
        write_json(folder / _TRAINED_WITH, {"config": config, "train_args": self.train_args})

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "Recipe":
        def here(name: str) -> Path:
            return Path(os.path.relpath(args.recipe_dir / name))

        expdir, default_config = args.expdir or here("exp"), here(args.default_config)
        earlier = _trained_with(expdir / args.tag) if args.tag and not args.train_config else None
        train_config = args.train_config or (earlier[0] if earlier else default_config)
        # A larger budget must find the experiment that it continues.
        words = re.sub(r"--max_minutes[ =]\S+", "", " ".join(args.train_args))
        settings = re.sub(r"[^\w.]+", "_", words).rstrip("_")
        shared = re.sub(
            r"[^\w.@-]+", "_", Path(args.download_model or "").name.removesuffix(".zip")
        )
        tag = (shared or "shared") if args.download_model else train_config.stem + settings
        train_args = args.train_args
        is_default = not args.train_config and train_config.resolve() == default_config.resolve()
        if earlier and not train_args:
            train_args = earlier[1]
        elif args.default_epochs and is_default:
            train_args = "--max_epoch", str(args.default_epochs), *train_args
        recipe: dict[str, Any] = vars(args) | {
            "datadir": args.datadir or here("data"),
            "dumpdir": args.dumpdir or here("dump"),
            "expdir": expdir,
            "test_sets": tuple(args.test_sets.split() or [args.valid_set, "test"]),
            "download_model": locate(args.download_model) if args.download_model else None,
            "train_config": train_config,
            "train_args": train_args,
            "tag": args.tag or tag[:200],
            "config_named": bool(args.train_config or args.train_args or not args.tag),
            "inference_config": args.inference_config or here("conf/decode.yaml"),
        }
        return cls(**{name: recipe[name] for name in cls.__dataclass_fields__})

    def __post_init__(self) -> None:
        for name in self.tag, self.train_set, self.valid_set, *self.test_sets:
            if Path(name).name != name or name in ("", ".."):
                raise UserError(f"{name!r} must be a plain name: it becomes a folder.")
        folders = {self.datadir.resolve(), self.dumpdir.resolve(), self.experiment_dir.resolve()}
        if len(folders) < 3:
            raise UserError("--datadir, --dumpdir and the experiment must be different folders.")


def _trained_with(experiment: Path) -> tuple[Path, tuple[str, ...]] | None:
    """The config and the --train_args that an experiment was last started with."""
    if not (file := experiment / _TRAINED_WITH).is_file():
        return None
    saved = read_json(file)
    return Path(os.path.relpath(experiment.resolve() / saved["config"])), tuple(saved["train_args"])


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recipe_dir", type=Path, default=Path(), help="holds conf/, data/, dump/ and exp/")
    add("--corpus", choices=CORPORA, default="folder")
    add("--corpus_dir", type=_path, help="where the corpus's files are")
    add("--corpus_named", type=_boolean, default=True, help=argparse.SUPPRESS)
    add("--tier", help="the TextGrid tier that holds the phones")
    add("--speakers", type=_names, default=(), help="the corpus's speakers to use")
    add("--exclude", type=_names, default=(), help="ids to leave out")
    add("--url", help="a mirror to download the corpus from")
    add("--overlay", type=_ranges, default=(), help="stage 2's ranges, as in '70-85 102-112'")
    for name in "data", "dump", "exp":
        add(f"--{name}dir", type=_path, help=f"default: {name}/ in the recipe")
    add("--train_set", default="train")
    add("--valid_set", default="valid")
    add("--test_sets", default="", help="the sets to predict and score (default: valid test)")
    add("--train_config", type=_path, help="default: conf/train.yaml in the recipe")
    add("--default_config", default="conf/train.yaml", help=argparse.SUPPRESS)
    add("--train_args", type=_words, default=(), help="further options for `p2a train`")
    add("--default_epochs", type=_positive, help="max_epoch, if no --train_config is named")
    add("--tag", help="the experiment's name (default: from the config and --train_args)")
    add("--inference_config", type=_path, help="default: conf/decode.yaml in the recipe")
    add("--inference_model", default="valid.loss.best.pth", help="weights in the experiment")
    add("--download_model", help="score this zip, folder, URL or Hub id, without training")
    add("--hf_repo", help="stage 10's repository on the Hugging Face Hub")
    add("--hf_public", type=_boolean, default=False, help="let everyone see it")
    add("--corpus_licence", help="the corpus's terms, for the model's card")
    add(
        "--nj",
        type=_positive,
        help="cores to read and train on, or a study's workers (default: all)",
    )
    add("--inference_nj", type=_positive, help="cores that predict (default: all)")
    add("--ngpu", type=int, default=0)
    add("--num_nodes", type=_positive, default=1, help="machines that share each batch")
    add("--launcher", action="append", default=[], help=argparse.SUPPRESS)
    add("--gpu_inference", type=_boolean, default=False)


def _path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


def _words(text: str) -> tuple[str, ...]:
    return tuple(shlex.split(text))


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _ranges(text: str) -> tuple[tuple[int, int], ...]:
    found = [re.fullmatch(r"([0-9]+)-([0-9]+)", word) for word in _names(text)]
    if not all(found):
        raise argparse.ArgumentTypeError(f"expected ranges such as '70-85 102-112', not {text!r}")
    return tuple((int(each[1]), int(each[2])) for each in found if each)


def _boolean(text: str) -> bool:
    if text not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return text == "true"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)
