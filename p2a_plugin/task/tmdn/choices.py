"""What validation data decide for each of a TMDN's channels, beside its weights."""

from itertools import batched

import numpy as np
import torch

from p2a_plugin.core.low_pass import low_pass
from p2a_plugin.evaluation.metrics import rmse
from p2a_plugin.models.tmdn.frames import Examples, Frames
from p2a_plugin.models.tmdn.network import TMDN, trajectory

_CUTOFFS_HZ = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)
_UTTERANCES_AT_ONCE = 16


def choose(network: TMDN, valid: Examples) -> np.ndarray:
    """Choose the mixtures and the baseline's cut-off. Return the chosen RMSE [channels]."""
    lengths = valid.frames.lengths
    generated: list[list[np.ndarray]] = [[] for _ in network.mixtures]
    means: list[np.ndarray] = []
    for group in batched(valid.frames.features.split(lengths), _UTTERANCES_AT_ONCE):
        sizes = list(map(len, group))
        densities = network.densities(Frames(torch.cat(group), sizes, network.context))
        for utterances, density in zip(generated, densities, strict=True):
            utterances += _by_utterance(trajectory(density, sizes).T, sizes)
        means += _by_utterance(densities[0].position_moments()[0].T, sizes)

    references = _by_utterance(valid.positions, lengths)
    errors = np.array([rmse(references, mm) for mm in generated])
    network.chosen.copy_(torch.from_numpy(errors.argmin(0)))
    smoothed = [rmse(references, [low_pass(mm, hz) for mm in means]) for hz in _CUTOFFS_HZ]
    network.cutoff_hz.copy_(torch.tensor(_CUTOFFS_HZ)[np.argmin(smoothed, 0)])
    return errors.min(0)


def _by_utterance(frames: torch.Tensor, lengths: list[int]) -> list[np.ndarray]:
    return [part.numpy() for part in frames.cpu().split(lengths)]
