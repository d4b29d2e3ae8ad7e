"""Everything that one animation shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import FARTHEST_MM, FRAME_RATE, UNLABELLED, Seconds, TimedPhones
from p2a_plugin.corpora.folder import read_described
from p2a_plugin.corpora.resample import resample
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.table import is_position, read_csv
from p2a_plugin.pages.animation.shapes import Mouth, Shape
from p2a_plugin.phonetics.measures import Anatomy, coils
from p2a_plugin.phonetics.timed_phones import is_silence

LONGEST: Seconds = 600
_MARGIN_MM = 4
# In one speaker's utterance, the coils' means lie a few mm from their rest.
_OTHER_MOUTH_MM = 20
_READERS = {".csv": read_csv, ".ema": read_est}


@dataclass(frozen=True)
class Scene:
    title: str
    notes: Sequence[str]
    coils: list[str]
    places: np.ndarray  # [frames, coils, 2] mm, NaN where a coil dropped out
    # The reference, likewise.
    ghost: np.ndarray | None
    shapes: list[Shape]
    # The least x and y in view, then the greatest.
    box: list[float]
    labels: TimedPhones
    audio: Path | None
    audio_channel: int | None

    @classmethod
    def of(
        cls,
        title: str,
        notes: Sequence[str],
        trajectory: tuple[Sequence[str], np.ndarray],
        anatomy: Anatomy,
        labels: TimedPhones,
        audio: tuple[Path | None, int | None],
        reference: tuple[Sequence[str], np.ndarray] | None,
    ) -> "Scene":
        """Make a scene of a trajectory (channels, [frames, channels] mm) and audio (file, channel).

        A reference with other coils, or in other coordinates, is left out.
        """
        count = len(trajectory[1])
        if count > LONGEST * FRAME_RATE:
            raise UserError(f"{title}: an animation lasts at most {LONGEST:g} seconds.")
        drawn = {name: xy for name, xy in coils(*trajectory).items() if name in anatomy.rest}
        if not anatomy.rest:
            raise UserError(f"{title}: no coil has both an x and a y.")
        if not drawn:
            raise UserError(f"{title}: has the x and y of none of {', '.join(anatomy.rest)}.")
        if not _fits(drawn, anatomy):
            raise UserError(
                f"{title}: its coils lie far from those of the model's speaker. It has another "
                "speaker's coordinates, or another unit."
            )
        places, ghost = np.stack(list(drawn.values()), 1), None
        recorded = coils(*reference) if reference else {}
        if _fits({name: recorded[name] for name in drawn if name in recorded}, anatomy):
            ghost = np.full(places.shape, np.nan)
            for number, name in enumerate(drawn):
                xy = recorded.get(name, np.empty((0, 2)))[:count]
                ghost[: len(xy), number] = xy
        shapes = Mouth(list(drawn), anatomy).shapes()
        rest = np.array([anatomy.rest[name] for name in drawn])
        points = np.concatenate([places.reshape(-1, 2), *(shape.outline(rest) for shape in shapes)])
        box = np.r_[np.nanmin(points, 0) - _MARGIN_MM, np.nanmax(points, 0) + _MARGIN_MM]
        shown = tuple(
            "" if is_silence(phone) or phone == UNLABELLED else phone for phone in labels.phones
        )
        labels = TimedPhones(shown, labels.durations)
        return cls(title, notes, list(drawn), places, ghost, shapes, box.tolist(), labels, *audio)


def _fits(places: dict[str, np.ndarray], anatomy: Anatomy) -> bool:
    """Return whether there are coils, and they lie in this speaker's mouth."""
    away = [np.hypot(*(known_mean(xy) - anatomy.rest[name])) for name, xy in places.items()]
    return bool(known_mean(np.array(away)) < _OTHER_MOUTH_MM)


def read_trajectory(path: Path) -> tuple[Sequence[str], np.ndarray]:
    """Read the channels and [frames, channels] mm of a CSV or EST file, or a corpus's recording."""
    if (track := read_described(path)) is None:
        if path.suffix.lower() not in _READERS:
            raise UserError(
                f"{path}: expected a .csv or .ema file, or a recording with a corpus.yaml."
            )
        track = _READERS[path.suffix.lower()](path)
    track = track.select(list(filter(is_position, track.channels)))
    if not track.channels or np.nanmax(np.abs(track.values), initial=0) > FARTHEST_MM:
        raise UserError(f"{path}: expected channels named <coil>_x and <coil>_y, in mm.")
    return track.channels, resample(track)
