"""What a speaker's coil positions show about their axes and unit, and whether they fit a mouth."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.means import known_mean, utterance_means
from p2a_plugin.core.records import Utterance, coil_of
from p2a_plugin.corpora.description import FILE_NAME, Axes
from p2a_plugin.phonetics.timed_phones import trim_silence

# The short names that labs give each coil, in order of preference.
SHORT_NAMES = {
    "tongue_dorsum": ("tr", "td"),
    "tongue_body": ("tb",),
    "tongue_tip": ("tt",),
    "jaw": ("jaw", "li"),
    "upper_lip": ("ul",),
    "lower_lip": ("ll",),
}
_TONGUE = "tongue_tip", "tongue_body", "tongue_dorsum"
# In every mouth, the second coil of each pair lies behind the first (x), or above it (y).
_LANDMARKS = {
    "x": [*product(("upper_lip", "lower_lip"), _TONGUE), ("tongue_tip", "tongue_dorsum")],
    "y": [("lower_lip", "upper_lip"), ("jaw", "upper_lip"), ("jaw", "tongue_body")],
}
_WORDS = {"x": "behind", "y": "above"}
_CLEARLY_APART_MM = 5
# Within an utterance, the liveliest channel has a standard deviation of 2 to 6 mm.
_LEAST_MOVEMENT_MM, _USUAL_MOVEMENT_MM, _MOST_MOVEMENT_MM = 0.7, 4.0, 20.0
# These coils alone move too little to tell mm from cm.
_QUIET_COILS = {"upper_lip", "ul", "velum"}
# Sideways movement, as a share of that in the midsagittal plane: at most, and typically.
_MOST_SIDEWAYS, _USUAL_SIDEWAYS = 0.6, 0.3
# Standardised channels move by about 1, or all by the same amount to within this factor.
_STANDARDISED_MOVEMENT, _ALIKE = 1.5, 1.2
# A file whose coils lie this many times nearer or farther apart than usual has another unit.
_ODD_SIZE = 4
_SHORTEST_TONGUE_MM, _LONGEST_TONGUE_MM = 15, 60
# Two groups of utterances are two mouths if most coils lie this far apart, with a gap between the
# groups. One speaker's sessions differ by up to about 12 mm.
_TWO_MOUTHS_MM, _GAP_MM, _FEWEST_OF_A_MOUTH = 25, 10, 3


@dataclass(frozen=True)
class Mouth:
    """One speaker's coils in a typical recording, in the recordings' own axes and unit."""

    # Both are by channel, and leave out channels that have no positions.
    means: Mapping[str, float]
    deviations: Mapping[str, float]

    @classmethod
    def of(cls, channels: Sequence[str], recordings: Iterable[np.ndarray]) -> "Mouth":
        """Take medians over [samples, channels] recordings. Channels end in _x, _y or _z."""
        summaries = []
        for positions in recordings:
            mean = known_mean(positions)
            summaries.append([mean, np.sqrt(known_mean((positions - mean) ** 2))])
        table = np.array(summaries).reshape(-1, 2, len(channels))
        known = np.isfinite(table[:, 0]).any(0)
        names = [channel for channel, is_known in zip(channels, known, strict=True) if is_known]
        medians = np.nanmedian(table[..., known], 0).tolist() if names else [[], []]
        return cls(*(dict(zip(names, values, strict=True)) for values in medians))

    @property
    def mm_per_unit(self) -> float:
        """The power of ten that makes the liveliest channel move most like speech in mm."""
        liveliest = max(self.deviations.values(), default=0) or _USUAL_MOVEMENT_MM
        return 10.0 ** round(np.log10(_USUAL_MOVEMENT_MM / liveliest))

    def axes(self, usual_back: str | None = None) -> Axes | None:
        """Find the axes that point back and up, from positions in mm. None if they do not show.

        Back is from the lips to the tongue, and up from the lower lip and jaw to the upper lip.
        Without such coils, back is `usual_back`, and up is the livelier of the other two axes.
        """
        present = sorted({channel[-1] for channel in self.means})
        back = self.direction("x", present) or usual_back
        others = sorted((axis for axis in present if axis not in (back or "")), key=self._movement)
        if back is None or not others:
            return None
        up, stiller = self.direction("y", others), max(map(self._movement, others[:-1]), default=0)
        if up is None and stiller < _MOST_SIDEWAYS * self._movement(others[-1]):
            up = others[-1]
        return Axes(back=back, up=up) if up else None

    def fault(self) -> str | None:
        """Say why these cannot be mm of speech with x toward the back and y up, if so."""
        return (
            self._scale_fault() or self._twin_fault() or self.order_fault() or self._plane_fault()
        )

    def order_fault(self) -> str | None:
        """Name two coils that lie clearly in the wrong order, if there are any."""
        for axis, word in _WORDS.items():
            for (first, second), mm in self._distances(axis, axis).items():
                if mm < -_CLEARLY_APART_MM:
                    return (
                        f"{first} lies {-mm:.0f} mm {word} {second}. x must grow toward the back "
                        f"and y upward. Check `axes` and `sensors` in {FILE_NAME}."
                    )
        return None

    @property
    def size(self) -> float:
        """The extent of the coils' mean positions, summed over the axes."""
        return sum(float(np.ptp(_along(self.means, axis) or [0])) for axis in "xyz")

    @property
    def _is_centred(self) -> bool:
        """Whether each channel's mean was taken out, which leaves the coils in one place."""
        several = len(set(map(coil_of, self.means))) > 1
        extent = self.size if several else max(map(abs, self.means.values()))
        return extent < 2 * max(self.deviations.values())

    def _scale_fault(self) -> str | None:
        if not self.deviations:
            return None
        stillest, liveliest = min(self.deviations.values()), max(self.deviations.values())
        quiet = set(map(coil_of, self.means)) <= _QUIET_COILS
        alike = len(self.deviations) > 4 and liveliest < _ALIKE * stillest
        if self._is_centred and (alike or _LEAST_MOVEMENT_MM < liveliest < _STANDARDISED_MOVEMENT):
            return (
                f"all channels have about the same mean, and a standard deviation of at most "
                f"{liveliest:.2g}. They are standardised, so no score would be in mm. "
                "Give the positions as they were measured."
            )
        if liveliest > _MOST_MOVEMENT_MM or (liveliest < _LEAST_MOVEMENT_MM and not quiet):
            unit = {10: "cm", 1000: "m"}.get(round(self.mm_per_unit))
            guess = f" They look like {unit}." if unit and not self._is_centred else ""
            return (
                f"the liveliest channel moves with a standard deviation of {liveliest:.2g} mm, "
                f"where speech gives 2 to 6.{guess} Check the unit (`unit` in {FILE_NAME})."
            )
        return None

    def _twin_fault(self) -> str | None:
        """Name two channels that hold the same values, as when one sensor is read twice."""
        first_with: dict[tuple[float, float], str] = {}
        for channel, deviation in self.deviations.items():
            twin = first_with.setdefault((self.means[channel], deviation), channel)
            if deviation and twin != channel:
                return f"{twin} and {channel} are the same. Check `sensors` in {FILE_NAME}."
        return None

    def _plane_fault(self) -> str | None:
        advice = f"Check `axes` and `sensors` in {FILE_NAME}."
        for axis, word in _WORDS.items():
            distances = self._distances(axis, axis)
            if distances and not self._is_centred and not self.direction(axis, [axis]):
                first, second = max(distances, key=distances.__getitem__)
                return f"{second} does not lie {word} {first}, so {axis} may be sideways. {advice}"
        tongue = {self._name(coil) for coil in _TONGUE}
        back, up = (self._movement(axis, tongue) for axis in "xy")
        if 0 < min(back, up) < _USUAL_SIDEWAYS * max(back, up):
            return (
                f"the tongue moves by {back:.1f} mm in x and {up:.1f} mm in y, so "
                f"{'x' if back < up else 'y'} may be sideways. {advice}"
            )
        return None

    def _name(self, coil: str) -> str:
        """What the channels call one of the usual coils."""
        present = set(map(coil_of, self.means))
        return next((name for name in (coil, *SHORT_NAMES[coil]) if name in present), coil)

    def _distances(self, landmarks: str, axis: str) -> dict[tuple[str, str], float]:
        """How far along `axis` each pair's second coil lies from its first."""
        pairs = ((self._name(first), self._name(second)) for first, second in _LANDMARKS[landmarks])
        return {
            (first, second): self.means[f"{second}_{axis}"] - self.means[f"{first}_{axis}"]
            for first, second in pairs
            if {f"{first}_{axis}", f"{second}_{axis}"} <= self.means.keys()
        }

    def direction(self, landmarks: str, axes: Sequence[str]) -> str | None:
        """The signed axis along which the landmarks lie farthest apart, if they clearly do."""
        distances = {axis: list(self._distances(landmarks, axis).values()) or [0] for axis in axes}
        axis = max(axes, key=lambda axis: abs(np.mean(distances[axis])), default=None)
        if axis is None or np.abs(distances[axis]).max() < _CLEARLY_APART_MM:
            return None
        return axis if np.mean(distances[axis]) > 0 else f"-{axis}"

    def _movement(self, axis: str, coils: set[str] | None = None) -> float:
        """The mean standard deviation along an axis, of some coils or of all."""
        chosen = {
            channel: deviation
            for channel, deviation in self.deviations.items()
            if coils is None or coil_of(channel) in coils
        }
        return float(np.mean(_along(chosen, axis) or [0]))


def _along(values: Mapping[str, float], axis: str) -> list[float]:
    return [value for channel, value in values.items() if channel.endswith(f"_{axis}")]


def our_frame(
    channels: Sequence[str],
    recordings: Sequence[np.ndarray],
    source: object,
    mm_per_unit: float | None = None,
) -> np.ndarray:
    """Return [channels] factors that bring one speaker's positions to mm, x back and y up.

    The [samples, channels] recordings must have x horizontal and y vertical, in any direction, and
    a unit that is a power of ten of mm. Their movement and the tongue's length must agree on it.
    """
    scale = mm_per_unit or Mouth.of(channels, recordings).mm_per_unit
    mouth = Mouth.of(channels, (positions * scale for positions in recordings))
    back, up = mouth.direction("x", "xy"), mouth.direction("y", "y")
    if not (back and up and back.endswith("x")):
        raise UserError(
            f"{source}: the coils' mean positions do not show the tongue behind the lips in the "
            "horizontal columns, and one lip above the other in the vertical ones."
        )
    tip, dorsum = (
        [mouth.means.get(f"tongue_{part}_{axis}", np.nan) for axis in "xy"]
        for part in ("tip", "dorsum")
    )
    if not _SHORTEST_TONGUE_MM <= (mm := math.dist(tip, dorsum)) <= _LONGEST_TONGUE_MM:
        raise UserError(
            f"{source}: with a unit of {scale:g} mm, the tongue's tip lies {mm:.3g} mm from its "
            f"dorsum, not {_SHORTEST_TONGUE_MM} to {_LONGEST_TONGUE_MM}. The unit is in doubt."
        )
    signs = {axis[-1]: -1 if "-" in axis else 1 for axis in (back, up)}
    return np.array([scale * signs[channel[-1]] for channel in channels])


def _two_mouths(channels: Sequence[str], recordings: Mapping[str, np.ndarray]) -> str | None:
    """Name a recording from each of two groups whose coils lie far apart, if there are such."""
    means = np.ma.masked_invalid(utterance_means(recordings.values()))
    offsets = means - np.ma.median(means, 0)
    along = [offsets[:, [name.endswith(f"_{axis}") for name in channels]] for axis in "xy"]
    # The median over the coils does not follow one that was re-attached.
    shifts = [np.ma.median(own, 1).filled(np.nan) for own in along if own.size]
    if not shifts:
        return None
    known = np.isfinite(points := np.column_stack(shifts)).all(1)
    sources, points = list(compress(recordings, known)), points[known]
    if len(points) < 2 * _FEWEST_OF_A_MOUTH:
        return None
    places = points @ np.linalg.svd(points - points.mean(0), full_matrices=False)[2][0]
    ordered = np.sort(places)[_FEWEST_OF_A_MOUTH - 1 : len(places) - _FEWEST_OF_A_MOUTH + 1]
    gaps = np.diff(ordered)
    beyond = places > ordered[gaps.argmax()]
    if gaps.max() < _GAP_MM:
        return None
    if (mm := np.median(places[beyond]) - np.median(places[~beyond])) < _TWO_MOUTHS_MM:
        return None
    first, second = (
        f"{sources[side.argmax()]} and {side.sum() - 1} more"
        for side in (beyond == beyond[0], beyond != beyond[0])
    )
    return (
        f"{first} lie {mm:.0f} mm from {second}, so they are not one mouth in one place. Name each "
        "utterance's speaker or session in speakers.txt, as lines of `id speaker` (utt2spk in a "
        "data folder), or exclude one group."
    )


def mouth_faults(channels: Sequence[str], utterances: Mapping[str, Utterance]) -> Iterator[str]:
    """Yield a message for each speaker, or else each utterance, that cannot be a mouth in mm.

    `utterances` are keyed by what a message should call them.
    """
    speakers: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for source, utterance in utterances.items():
        speakers[utterance.speaker][source] = trim_silence(utterance).ema
    for speaker, recordings in speakers.items():
        if fault := _two_mouths(channels, recordings):
            yield fault
            continue
        usual = Mouth.of(channels, recordings.values())
        if fault := usual.fault():
            whose = f" of {speaker}" if len(speakers) > 1 else ""
            yield f"{next(iter(recordings))} and the others{whose}: {fault}"
            continue
        for source, positions in recordings.items():
            mouth = Mouth.of(channels, [positions])
            comparable = mouth.means.keys() == usual.means.keys() and usual.size > _CLEARLY_APART_MM
            if comparable and not 1 / _ODD_SIZE < (ratio := mouth.size / usual.size) < _ODD_SIZE:
                yield (
                    f"{source}: its coils lie {ratio:.2g} times as far apart as in the other "
                    "files. Check its unit."
                )
            elif comparable and (fault := mouth.order_fault()):
                yield f"{source}: {fault}"
