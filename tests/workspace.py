"""Running the stages inside the test's own process, which imports ESPnet only once."""

import json
from pathlib import Path

import yaml

from p2a_plugin.bin import cli, p2a_stage
from tests.writers import write_folder_corpus

ROOT = Path(__file__).resolve().parents[1]


class Workspace:
    def __init__(self, parent, epochs=2):
        # A space, an accent and a comma, as users' folders have.
        self.root = parent / "my études, 2"
        self.corpus, self.config = self.root / "corpus", self.root / "tiny.yaml"
        self.data, self.experiment = self.root / "data", self.root / "exp" / "tiny"
        write_folder_corpus(self.corpus)
        self.config.write_text((ROOT / "conf/tuning/train_brnn_paper.yaml").read_text())
        self.configure(model_conf={"units": 12}, optim_conf={"lr": 0.01}, max_epoch=epochs)

    def configure(self, **settings):
        self.config.write_text(yaml.safe_dump(yaml.safe_load(self.config.read_text()) | settings))

    def use_tmdn(self, name="train_tmdn", **settings):
        self.config.write_text((ROOT / f"conf/tuning/{name}.yaml").read_text())
        model = yaml.safe_load(self.config.read_text())["model_conf"] | {"units": 8}
        self.configure(**{"model_conf": model, "max_epoch": 3} | settings)
        return self

    def use(self, name, **settings):
        """A shipped config, at the size of a test."""
        self.config.write_text((ROOT / "conf" / name).read_text())
        model = yaml.safe_load(self.config.read_text())["model_conf"]
        model |= {"units": 12} if "units" in model else {}
        self.configure(**{"model_conf": model, "max_epoch": 2} | settings)
        return self

    @property
    def packed(self):
        return self.experiment / "p2a_tiny.zip"

    def options(self):
        return [
            *("--corpus_dir", self.corpus, "--train_config", self.config, "--nj", 1),
            *("--datadir", self.data, "--dumpdir", self.root / "dump"),
            *("--expdir", self.root / "exp", "--inference_config", ROOT / "conf/decode.yaml"),
        ]

    def run(self, first, last=None, *extra):
        cli.log_to_terminal()
        stages = list(p2a_stage.STAGES)[first - 1 : last or first]
        p2a_stage.main([str(word) for word in (*stages, *self.options(), *extra)])

    def json(self, name):
        return json.loads((self.experiment / name).read_text())

    def saved_config(self, tag="tiny"):
        return yaml.safe_load((self.root / "exp" / tag / "config.yaml").read_text("utf-8"))
