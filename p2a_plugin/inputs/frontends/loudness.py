"""Where a recording without labels holds speech, and how loud that speech is."""

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, SILENCE, UNLABELLED, TimedPhones
from p2a_plugin.formats.audio import Audio, audio_power

_WINDOW_FRAMES = 5
# Speech lies within this of the loudest frames, and that far above the quietest.
_UNDER_PEAK_DB, _OVER_FLOOR_DB = 35.0, 12.0
# Where noise leaves less room than that, the loudest part still counts.
_LEAST_RANGE_DB = 10.0
_DIGITAL_SILENCE_DB = -100.0
# Anything shorter is a click.
_SHORTEST_SOUND = FRAME_RATE // 20


def frame_levels(audio: Audio, channel: int | None) -> np.ndarray:
    """Return the level [frames] in dB of full scale, over windows of 25 ms."""
    power = audio_power(audio, channel, FRAME_RATE)
    around = np.pad(power, _WINDOW_FRAMES // 2, "edge")
    smooth = np.convolve(around, np.full(_WINDOW_FRAMES, 1 / _WINDOW_FRAMES), "valid")
    return 10 * np.log10(smooth + 1e-12)


def speech_level(levels: np.ndarray) -> float:
    """Return the level in dB of the louder frames of speech, whatever the silence around them."""
    return float(np.percentile(levels[levels >= _threshold(levels)], 75))


def find_speech(levels: np.ndarray, source: object) -> TimedPhones:
    """Divide frames into stretches of UNLABELLED speech and of silence, by their levels."""
    loud = np.r_[False, levels >= max(_threshold(levels), _DIGITAL_SILENCE_DB), False]
    sounds = np.flatnonzero(np.diff(loud)).reshape(-1, 2)
    sounds = sounds[np.diff(sounds)[:, 0] >= _SHORTEST_SOUND]
    if not len(sounds):
        raise UserError(f"{source}: nothing but silence.")
    durations = np.diff([0, *sounds.flat, len(levels)]).tolist()
    return TimedPhones((SILENCE, UNLABELLED) * len(sounds) + (SILENCE,), tuple(durations))


def _threshold(levels: np.ndarray) -> float:
    floor = np.percentile(levels, 2)
    peak = np.percentile(levels[levels >= levels.max() - _UNDER_PEAK_DB], 95)
    return min(max(peak - _UNDER_PEAK_DB, floor + _OVER_FLOOR_DB), peak - _LEAST_RANGE_DB)
