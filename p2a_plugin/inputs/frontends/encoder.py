"""The hidden states of a frozen speech encoder: Whisper, wav2vec 2.0, HuBERT or WavLM."""

import hashlib
import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.hub import hub_errors
from p2a_plugin.core.ownership import file_digest
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.core.windows import join, windows
from p2a_plugin.formats.audio import SAMPLE_RATE

# An encoder's frame lasts 20 ms, which is this many of ours.
STRIDE = 4
_HOP = STRIDE * SAMPLE_RATE // FRAME_RATE
# The sample on which each kind centres its first frame.
_CENTRES = {"whisper": 0, "wav2vec2": 200, "hubert": 200, "wavlm": 200}
# Both count an encoder's frames. States also encode their place, so a chunk is a sentence long.
_CHUNK, _OVERLAP = 350, 100
_LOCAL = "sha256:"
FOLDER_VARIABLE = "P2A_ENCODER"


@dataclass(frozen=True)
class Encoder:
    """The encoder that a config names, and the layers whose states are the features."""

    # An id on the Hugging Face Hub, or a folder.
    name: str
    # Counted from 1. Their states lie side by side in a row of features.
    layers: tuple[int, ...]
    # A commit on the Hub, or the digest of a folder's weights.
    revision: str | None = None

    def pinned(self) -> "Encoder":
        """Return this encoder at its present revision, so that later revisions change nothing."""
        if (self.revision or "").startswith(_LOCAL):
            return self
        if (folder := Path(self.name).expanduser()).is_dir():
            return replace(self, name=str(folder.resolve()), revision=_folder_digest(folder))
        return replace(self, revision=_hub_commit(self.name, self.revision))

    def portable(self) -> "Encoder":
        """Return this encoder with a local folder's name in place of its path."""
        is_local = (self.revision or "").startswith(_LOCAL)
        return replace(self, name=Path(self.name).name) if is_local else self

    def features(self, samples: np.ndarray, frames: slice) -> np.ndarray:
        """Return float32 [steps, width], interpolated at the middle of each STRIDE of `frames`.

        The samples are at 16 kHz. They and the frames both count from 0 s.
        """
        network = _load(self, os.environ.get(FOLDER_VARIABLE))
        count = len(samples) // _HOP + 1
        # The last frame's window must be whole.
        padded = np.pad(samples, (0, 2 * _HOP)).astype(np.float32)
        chunks = windows(slice(0, count), _CHUNK, _OVERLAP)
        parts = []
        for chunk in chunks:
            heard = padded[chunk.start * _HOP : (chunk.stop + 1) * _HOP]
            parts.append(network.states(heard)[: chunk.stop - chunk.start])
        states = join(chunks, parts, count)
        middles = np.arange(frames.start, frames.stop, STRIDE) + (STRIDE - 1) / 2
        below, share = np.divmod((middles / STRIDE - network.centre / _HOP).clip(0, count - 1), 1)
        rows = below.astype(int)
        before, after = states[rows], states[(rows + 1).clip(max=count - 1)]
        return before + share[:, None].astype(np.float32) * (after - before)


class _Network:
    def __init__(self, encoder: Encoder, source: str, revision: str | None) -> None:
        from transformers import AutoConfig, AutoFeatureExtractor, AutoModel

        from p2a_plugin.core.onednn import speed_up_linears

        safely: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(source, **safely)
        if config.model_type not in _CENTRES:
            raise UserError(f"{source} is a {config.model_type}, not one of {', '.join(_CENTRES)}.")
        if max(encoder.layers) > config.num_hidden_layers:
            raise UserError(f"{source} has only {config.num_hidden_layers} layers.")
        self._is_whisper = config.model_type == "whisper"
        if not self._is_whisper and config.inputs_to_logits_ratio != _HOP:
            raise UserError(f"{source} does not give 50 frames a second.")
        config.num_hidden_layers = config.encoder_layers = max(encoder.layers)
        config.decoder_layers = 0
        model, loaded = AutoModel.from_pretrained(
            source, config=config, dtype="float32", output_loading_info=True, **safely
        )
        # Only pre-training uses the mask's embedding.
        if absent := sorted(key for key in loaded["missing_keys"] if "masked_spec" not in key):
            raise UserError(f"{source}: its weights lack {absent[0]}.")
        self._model = (model.encoder if self._is_whisper else model).eval()
        speed_up_linears(self._model)
        self._prepare = AutoFeatureExtractor.from_pretrained(source, **safely)
        self._layers, self.centre = encoder.layers, _CENTRES[config.model_type]
        self._states: list[Any] = []
        for number in self._layers:
            model.encoder.layers[number - 1].register_forward_hook(self._keep)

    def states(self, samples: np.ndarray) -> np.ndarray:
        """Return the chosen layers' states side by side, as [frames of 20 ms, width]."""
        import torch

        inputs = self._prepare(samples, sampling_rate=SAMPLE_RATE, padding="longest")
        self._states.clear()
        with torch.inference_mode():
            values = torch.as_tensor(np.array(inputs[self._prepare.model_input_names[0]]))
            (self._run_whisper if self._is_whisper else self._model)(values)
            return torch.cat(self._states, 2)[0].numpy()

    def _keep(self, _layer: object, _inputs: object, output: Any) -> None:
        self._states.append(_hidden_states(output))

    def _run_whisper(self, mel: Any) -> None:
        """Run Whisper's layers on [1, bands, frames]. Its own forward pass takes only 30 s."""
        from torch.nn.functional import gelu

        hidden = gelu(self._model.conv2(gelu(self._model.conv1(mel)))).mT
        hidden = hidden + self._model.embed_positions.weight[: hidden.shape[1]]
        for layer in self._model.layers:
            # transformers 4 also requires a mask for the heads, and returns a tuple.
            masks = [name for name in inspect.signature(layer.forward).parameters if "mask" in name]
            hidden = _hidden_states(layer(hidden, **dict.fromkeys(masks)))


def _hidden_states(layer_output: Any) -> Any:
    return layer_output[0] if isinstance(layer_output, tuple) else layer_output


@cache
def _load(encoder: Encoder, other_folder: str | None) -> _Network:
    source, revision = encoder.name, encoder.revision
    if revision and revision.startswith(_LOCAL):
        source, revision = other_folder or source, None
        if not Path(source).is_dir() or _folder_digest(Path(source)) != encoder.revision:
            raise UserError(
                f"The model needs the encoder folder {encoder.name} that it was trained with, and "
                f"{source} is not that. Set {FOLDER_VARIABLE} to its path."
            )
    with hub_errors(f"Loading the encoder {source}"), _quietly():
        return _Network(encoder, source, revision)


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from listing every weight of the layers that we leave out."""
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


@cache
def _hub_commit(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with hub_errors(f"The encoder {name} is no folder here, and fetching it from the Hub"):
        # The cached one first, or a new commit would put finished experiments out of date.
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        found = (
            cached
            if isinstance(cached, str)
            else hf_hub_download(name, "config.json", revision=revision)
        )
    return Path(found).parent.name


def _folder_digest(folder: Path) -> str:
    files = sorted(path for kind in ("*.safetensors", "*.bin") for path in folder.glob(kind))
    if not files:
        raise UserError(f"{folder}: holds no encoder's weights (.safetensors or .bin).")
    return _LOCAL + hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
