"""ESPnet's model zoo layout: a config and its weights, as a zip or unpacked into a folder."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from p2a_plugin import __version__
from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import parse_yaml, replacing
from p2a_plugin.core.records import FRAME_RATE

# Format 2 adds named speakers and further inputs, and format 1 reads as a part of it.
FORMAT_VERSION = 2
FILES = META, CONFIG, WEIGHTS, SPEAKER = "meta.yaml", "config.yaml", "model.pth", "speaker.json"
_LARGEST_GB = 2


@dataclass(frozen=True)
class Packed:
    config: dict[str, Any]
    # The network's state, as torch saved it.
    weights: bytes
    # The content of speaker.json.
    speaker: bytes
    # Markdown, for people. Loading does not read it.
    card: str = ""

    @classmethod
    def read(cls, path: Path) -> "Packed":
        try:
            text, weights, speaker = (_member(path, name) for name in (CONFIG, WEIGHTS, SPEAKER))
        except (zipfile.BadZipFile, zlib.error, KeyError, FileNotFoundError) as error:
            raise UserError(f"{path}: not a model packed by stage 9: {error}.") from None
        config = parse_yaml(text, path)
        if (version := config.get("format_version")) not in (1, FORMAT_VERSION):
            raise UserError(
                f"{path}: has format {version}; this release reads up to {FORMAT_VERSION}."
            )
        if (config.get("frame_rate"), config.get("unit")) != (FRAME_RATE, "mm"):
            raise UserError(f"{path}: the config must give frame_rate {FRAME_RATE} and unit mm.")
        return cls(config, weights, speaker)

    def files(self) -> dict[str, bytes]:
        """Return the files by name. None of them names a file outside the model."""
        header = {"format_version": FORMAT_VERSION, "frame_rate": FRAME_RATE, "unit": "mm"}
        meta = {
            "files": {"model_file": WEIGHTS, "speaker_file": SPEAKER},
            "yaml_files": {"train_config": CONFIG},
            "p2a_plugin": __version__,
        }
        config = yaml.safe_dump(header | self.config, sort_keys=False, default_flow_style=None)
        contents = yaml.safe_dump(meta).encode(), config.encode(), self.weights, self.speaker
        card = {"README.md": self.card.encode()} if self.card else {}
        return dict(zip(FILES, contents, strict=True)) | card

    def write(self, path: Path) -> None:
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in self.files().items():
                archive.writestr(name, content)


def _member(path: Path, name: str) -> bytes:
    if path.is_dir():
        return (path / name).read_bytes()
    with zipfile.ZipFile(path) as archive:
        if archive.getinfo(name).file_size > _LARGEST_GB * 10**9:
            raise UserError(f"{path}: its {name} unpacks to more than {_LARGEST_GB} GB.")
        return archive.read(name)
