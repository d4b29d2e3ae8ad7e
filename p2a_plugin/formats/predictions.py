"""A folder of predictions: `ema.scp`, and beside it `std.scp` and `ema_<variant>.scp`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.ownership import remove
from p2a_plugin.core.records import Prediction
from p2a_plugin.formats.data_folder import DataFolder, read_positions, write_positions
from p2a_plugin.formats.kaldi import write_matrices

STD_TABLE, VARIANT_TABLE = "std.scp", "ema_{}.scp"


def write_predictions(
    folder: Path, channels: Sequence[str], predictions: Mapping[str, Prediction[np.ndarray]]
) -> None:
    """All of `predictions` must come from one model."""
    for path in optional_files(folder):
        remove(path)
    write_positions(folder, channels, {name: each.ema for name, each in predictions.items()})
    if stds := {name: each.std for name, each in predictions.items() if each.std is not None}:
        write_matrices(folder / STD_TABLE, stds.items())
    for variant in next(iter(predictions.values())).variants:
        matrices = ((name, each.variants[variant]) for name, each in predictions.items())
        write_matrices(folder / VARIANT_TABLE.format(variant), matrices)


def read_predictions(
    folder: Path, data: DataFolder, has_std: bool, variants: Sequence[str]
) -> dict[str, Prediction[np.ndarray]]:
    """Read a whole prediction for each utterance of `data`."""

    def read(table: str) -> dict[str, np.ndarray]:
        matrices = read_positions(folder, table)[1]
        for utterance in data.utterances:
            mm = matrices.get(utterance.name)
            if mm is None or len(mm) != len(utterance.ema) or np.isnan(mm).any():
                raise UserError(f"{folder / table}: no whole prediction for {utterance.name}.")
        return matrices

    stds = read(STD_TABLE) if has_std else {}
    others = {variant: read(VARIANT_TABLE.format(variant)) for variant in variants}
    return {
        name: Prediction(mm, stds.get(name), {key: own[name] for key, own in others.items()})
        for name, mm in read("ema.scp").items()
    }


def optional_files(folder: Path) -> list[Path]:
    """Return the files that only some models write."""
    stems = "std", "ema_low_pass", "ema_mix[0-9]*"
    patterns = [stem + suffix for stem in stems for suffix in (".scp", ".ark")]
    return sorted(path for pattern in patterns for path in folder.glob(pattern))
