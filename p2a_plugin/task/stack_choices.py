"""What validation data decide for each of a TMDN's channels, beside its weights."""

from collections.abc import Sequence

import numpy as np
import torch

from p2a_plugin.evaluation.metrics import score
from p2a_plugin.features.smooth import low_pass
from p2a_plugin.formats.records import TimedPhones, Utterance
from p2a_plugin.models.tmdn import TMDN, trajectory
from p2a_plugin.task.stack_model import Examples

_CUTOFFS_HZ = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)


def choose(network: TMDN, valid: Examples) -> np.ndarray:
    """Set the mixtures and the baseline's cut-off. Returns the chosen networks' RMSE [channels]."""
    lengths = valid.frames.lengths

    def by_utterance(values: torch.Tensor) -> Sequence[np.ndarray]:
        return [part.T.numpy() for part in values.cpu().split(lengths, 1)]

    references = [
        Utterance("", ema, TimedPhones.unlabelled(len(ema)))
        for ema in by_utterance(valid.targets[:, 0])
    ]
    densities = network.densities(valid.frames)
    generated = (by_utterance(trajectory(each, lengths)) for each in densities)
    errors = np.array([score(references, each).rmse_mm for each in generated])
    network.chosen.copy_(torch.from_numpy(errors.argmin(0)))

    means = by_utterance(densities[0].position_moments()[0])
    smoothed = ([low_pass(mean, hz) for mean in means] for hz in _CUTOFFS_HZ)
    best = np.argmin([score(references, each).rmse_mm for each in smoothed], 0)
    network.cutoff_hz.copy_(torch.tensor(_CUTOFFS_HZ)[best])
    return errors.min(0)
