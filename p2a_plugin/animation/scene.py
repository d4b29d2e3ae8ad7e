"""Everything that one animation shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from p2a_plugin.animation.shapes import Mouth, Shape
from p2a_plugin.errors import UserError
from p2a_plugin.features.measures import Anatomy, coils
from p2a_plugin.features.phones import is_silence
from p2a_plugin.features.resample import resample
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.records import FARTHEST_MM, FRAME_RATE, UNLABELLED, Seconds, TimedPhones
from p2a_plugin.formats.table import is_position, read_csv

LONGEST: Seconds = 600
_MARGIN_MM = 4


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
        """A trajectory is its channels' names and [frames, channels] mm. Audio has a channel."""
        count = len(trajectory[1])
        if count > LONGEST * FRAME_RATE:
            raise UserError(f"{title}: an animation lasts at most {LONGEST:g} seconds.")
        ours = {name: xy for name, xy in coils(*trajectory).items() if name in anatomy.rest}
        if not ours:
            raise UserError(f"{title}: has the x and y of none of {', '.join(anatomy.rest)}.")
        places, ghost = np.stack(list(ours.values()), 1), None
        if reference:
            theirs, ghost = coils(*reference), np.full(places.shape, np.nan)
            for number, name in enumerate(ours):
                xy = theirs.get(name, np.empty((0, 2)))[:count]
                ghost[: len(xy), number] = xy
        shapes = Mouth(list(ours), anatomy).shapes()
        rest = np.array([anatomy.rest[name] for name in ours])
        points = np.concatenate([places.reshape(-1, 2), *(each.outline(rest) for each in shapes)])
        box = np.r_[np.nanmin(points, 0) - _MARGIN_MM, np.nanmax(points, 0) + _MARGIN_MM]
        shown = tuple("" if is_silence(n) or n == UNLABELLED else n for n in labels.phones)
        labels = TimedPhones(shown, labels.durations)
        return cls(title, notes, list(ours), places, ghost, shapes, box.tolist(), labels, *audio)


def read_trajectory(path: Path) -> tuple[Sequence[str], np.ndarray]:
    """The names and [frames, channels] of the positions in a CSV or EST file."""
    track = read_est(path) if path.suffix.lower() == ".ema" else read_csv(path)
    track = track.select(list(filter(is_position, track.channels)))
    if not track.channels or np.nanmax(np.abs(track.values), initial=0) > FARTHEST_MM:
        raise UserError(f"{path}: expected channels named <coil>_x and <coil>_y, in mm.")
    return track.channels, resample(track)
