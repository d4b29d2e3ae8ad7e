"""Log-mel spectra and their cepstra, from torchaudio."""

from functools import cache

import numpy as np
import torch
import torchaudio

from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.formats.audio import SAMPLE_RATE

_BANDS, _CEPSTRA = 40, 13
_WINDOW = SAMPLE_RATE // 40
# About the noise of 16-bit audio in one band, so that digital silence is no wild outlier.
_FLOOR = 1e-9


def log_mel(samples: np.ndarray) -> np.ndarray:
    """Return the natural log of power [frames, 40], from 25 ms windows centred on the frames."""
    return (_mel_spectrogram()(torch.from_numpy(samples).float()) + _FLOOR).log().T.numpy()


def mfcc(samples: np.ndarray) -> np.ndarray:
    """Return the cepstra [frames, 13], c0 first."""
    # torchaudio's own MFCC floors every frame by the loudest one in the file.
    return log_mel(samples) @ torchaudio.functional.create_dct(_CEPSTRA, _BANDS, "ortho").numpy()


@cache
def _mel_spectrogram() -> torch.nn.Module:
    return torchaudio.transforms.MelSpectrogram(
        SAMPLE_RATE,
        n_fft=512,
        win_length=_WINDOW,
        hop_length=SAMPLE_RATE // FRAME_RATE,
        n_mels=_BANDS,
        pad_mode="constant",
    )
