"""The configs and the demo corpus that come with the package, and each corpus's defaults."""

import os
from dataclasses import dataclass
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.corpus import Part

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class CorpusDefaults:
    # The environment variable that says where the corpus is.
    variable: str = ""
    # Where it is otherwise, within the recipe.
    folder: Path | None = None
    config: str = "train"
    # The limit on epochs while no config is named.
    epochs: int | None = None
    # The corpora that it joins, if it is a list.
    parts: tuple[Part, ...] = ()

    def corpus_dir(self, recipe_dir: Path) -> Path | None:
        if given := os.environ.get(self.variable):
            return Path(given).expanduser()
        return self.folder and recipe_dir / self.folder


CORPUS_DEFAULTS = {
    # Simulated speech keeps improving by a hair for a long time.
    "demo": CorpusDefaults(folder=(_PACKAGE / "demo").resolve(), epochs=50),
    "folder": CorpusDefaults(),
    "hprc": CorpusDefaults("HPRC"),
    "mngu0": CorpusDefaults("MNGU0"),
    "mngu0_norm": CorpusDefaults("MNGU0", config="train_tmdn"),
    "mocha_timit": CorpusDefaults("MOCHA_TIMIT", Path("downloads")),
    "open_english": CorpusDefaults(
        config="train_open_english",
        parts=(
            # These are the speakers that the corpus's authors hold out.
            Part("spire_ema", test_speakers=("spk2", "spk19", "spk22", "spk27", "spk32", "spk37")),
            Part("usc_timit", test_speakers=("M1",)),
        ),
    ),
    "pb2007": CorpusDefaults("PB2007", Path("downloads/pb2007")),
    "spire_ema": CorpusDefaults("SPIRE_EMA", Path("downloads/spire_ema")),
    "usc_timit": CorpusDefaults("USC_TIMIT", Path("downloads/usc_timit")),
    "xrmb": CorpusDefaults("XRMB"),
}


def find_config(given: Path, recipe_dir: Path = Path()) -> Path:
    """Return a file as it is. A name, or a path from conf/, is the recipe's config or else ours."""
    if given.is_file():
        return given
    shipped, name = _PACKAGE / "conf", given.name.removesuffix(".yaml")
    if len(given.parts) == 1 or given.parts[0] == "conf":
        for folder in recipe_dir / "conf", shipped:
            for kind in "", "tuning", "study":
                if (file := folder / kind / f"{name}.yaml").is_file():
                    return file
    names = sorted(file.stem for file in shipped.glob("**/*.yaml"))
    raise UserError(f"{given}: no such file. The shipped configs are: {', '.join(names)}.")
