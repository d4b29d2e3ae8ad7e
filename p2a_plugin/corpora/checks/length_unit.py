"""Whether positions can be millimetres of speech."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from p2a_plugin.core.means import utterance_means
from p2a_plugin.core.records import Utterance
from p2a_plugin.phonetics.timed_phones import trim_silence

# Within an utterance, the liveliest channel has a standard deviation of 2 to 6 mm.
_PLAUSIBLE_STD_MM = 0.7, 20.0
# These alone move too little to tell mm from cm.
_QUIET_COILS = "upper_lip_", "velum_"
# A file whose coils lie this many times nearer or farther apart than usual has another unit.
_ODD_SIZE = 4


def unit_faults(channels: Sequence[str], utterances: Mapping[str, Utterance]) -> Iterator[str]:
    """Messages about the whole corpus or single files. `utterances` are keyed by their source."""
    sources, positions = list(utterances), [trim_silence(each).ema for each in utterances.values()]
    means = utterance_means(positions)
    squares = ((mm - mean) ** 2 for mm, mean in zip(positions, means, strict=True))
    liveliest = np.median(np.sqrt(np.nan_to_num(utterance_means(squares)).max(1)))
    least = 0 if all(name.startswith(_QUIET_COILS) for name in channels) else _PLAUSIBLE_STD_MM[0]
    if not least <= liveliest <= _PLAUSIBLE_STD_MM[1]:
        guess = " They look like cm." if 0.1 < liveliest < least else ""
        yield (
            f"{sources[0]} and the others: the liveliest channel moves with a standard deviation "
            f"of {liveliest:.2g} mm, where speech gives 2 to 6.{guess} "
            "Check the unit (`unit` in corpus.yaml)."
        )

    # NaN for an utterance that lacks a coil, which is then not judged.
    axes = ([n for n, name in enumerate(channels) if name.endswith(axis)] for axis in ("_x", "_y"))
    sizes = sum(np.ptp(means[:, columns], axis=1) for columns in axes if columns) + 0 * means[:, 0]
    known = np.flatnonzero(np.isfinite(sizes))
    if known.size and (usual := np.median(sizes[known])) > 0:
        for n in known:
            if not 1 / _ODD_SIZE < sizes[n] / usual < _ODD_SIZE:
                yield (
                    f"{sources[n]}: its coils lie {sizes[n] / usual:.2g} times as far apart as in "
                    "the other files. Check its unit."
                )
