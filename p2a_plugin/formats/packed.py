"""The ESPnet model zoo zip that holds a config and its weights."""

import zipfile
from pathlib import Path
from typing import Any

import yaml

from p2a_plugin import __version__
from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import parse_yaml, replacing
from p2a_plugin.formats.records import FRAME_RATE

FORMAT_VERSION = 1
_CONFIG, _WEIGHTS, _META = "config.yaml", "model.pth", "meta.yaml"


def read_packed(path: Path) -> tuple[dict[str, Any], bytes]:
    """The config, and the weights as torch saved them."""
    try:
        with zipfile.ZipFile(path) as archive:
            config, weights = parse_yaml(archive.read(_CONFIG), path), archive.read(_WEIGHTS)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path}: not a model packed by stage 9: {error}.") from None
    if (version := config.get("format_version")) != FORMAT_VERSION:
        raise UserError(f"{path}: has format {version}; this release reads {FORMAT_VERSION}.")
    return config, weights


def write_packed(path: Path, config: dict[str, Any], weights: bytes) -> None:
    """The zip names no file outside itself."""
    header = {"format_version": FORMAT_VERSION, "frame_rate": FRAME_RATE, "unit": "mm"}
    meta = {
        "files": {"model_file": _WEIGHTS},
        "yaml_files": {"train_config": _CONFIG},
        "p2a_plugin": __version__,
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_META, yaml.safe_dump(meta))
        archive.writestr(_CONFIG, yaml.safe_dump(header | config, sort_keys=False))
        archive.writestr(_WEIGHTS, weights)
