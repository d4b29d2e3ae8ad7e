"""Another system's trajectories, frame for frame with the reference's speech."""

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, Utterance
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import speech_span, trim_silence

# A system at 50 Hz ends up to this many frames early.
_LONGEST_HOLD = 4


def paired(
    reference: DataFolder, predicted: DataFolder
) -> tuple[list[Utterance], list[np.ndarray]]:
    """Return the reference's speech and the predictions for it. Both must hold the same ids."""
    selected = predicted.select(reference.channels).utterances
    by_id = {utterance.name: utterance.ema for utterance in selected}
    predictions = []
    for utterance in reference.utterances:
        span, mm = speech_span(utterance.labels)[1], by_id[utterance.name]
        if len(mm) + _LONGEST_HOLD < span.stop:
            raise UserError(
                f"{predicted.path}: {utterance.name} ends at {len(mm) / FRAME_RATE:.3f} s, but its "
                f"speech goes on to {span.stop / FRAME_RATE:.3f} s. Keep the reference's clock."
            )
        predictions.append(mm[np.arange(span.start, span.stop).clip(max=len(mm) - 1)])
        if (np.isnan(predictions[-1]) & ~np.isnan(utterance.ema[span])).any():
            cause = f"{utterance.name} has gaps where the reference has none"
            raise UserError(f"{predicted.path}: {cause}.")
    return list(map(trim_silence, reference.utterances)), predictions
