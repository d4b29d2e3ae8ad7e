"""Whether the coils lie as they do in a mouth, with x toward the back and y up."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from p2a_plugin.core.means import known_mean, utterance_means
from p2a_plugin.core.records import Utterance

_TONGUE = "tongue_tip", "tongue_body", "tongue_dorsum"
# For each axis, its word, and pairs of coils of which the first has the lower value.
_ORDERS = {
    "x": ("behind", [*product(("upper_lip", "lower_lip"), _TONGUE), (_TONGUE[0], _TONGUE[-1])]),
    "y": ("above", [("lower_lip", "upper_lip"), ("jaw", "upper_lip")]),
}
# Positions that were centred on each coil's mean have no order, and are no fault.
_CLEARLY_MM = 5


def axis_faults(channels: Sequence[str], utterances: Mapping[str, Utterance]) -> Iterator[str]:
    """At most one message for each axis. `utterances` are keyed by their source."""
    means = utterance_means(each.ema for each in utterances.values())
    column = dict(zip(channels, means.T, strict=True))
    for axis, (word, pairs) in _ORDERS.items():
        for first, second in pairs:
            lower, higher = (column.get(f"{coil}_{axis}") for coil in (first, second))
            if lower is None or higher is None:
                continue
            if (mm := float(known_mean(lower - higher))) > _CLEARLY_MM:
                yield (
                    f"{next(iter(utterances))} and the others: {first} lies {mm:.0f} mm {word} "
                    f"{second}. x must grow toward the back and y upward. Check `axes` and "
                    "`sensors` in corpus.yaml."
                )
                break
