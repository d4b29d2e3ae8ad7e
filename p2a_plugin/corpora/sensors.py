"""From an articulograph's file and its description to named coils in the midsagittal plane."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress, product
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import Track
from p2a_plugin.corpora.corpus import Recording
from p2a_plugin.corpora.dead_coils import frozen_samples, without_frozen_samples
from p2a_plugin.corpora.description import FILE_NAME, Axes, Description
from p2a_plugin.corpora.geometry import SHORT_NAMES, Mouth
from p2a_plugin.corpora.head_correction import (
    bite_plane_axes,
    head_shape,
    hold_head_still,
    six_degree_reference,
)
from p2a_plugin.formats.carstens import has_header, read_pos
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.matrix import read_matrix_file
from p2a_plugin.formats.ndi import QUATERNION, read_wave
from p2a_plugin.formats.table import read_csv

_OUR_AXES = Axes(back="x", up="y")
# More than any articulograph has, so a wider matrix has its samples along the wrong axis.
_MOST_SENSORS = 32
# This many of a speaker's recordings, spread over the session, show the axes.
_JUDGED_FILES = 5


@dataclass(frozen=True)
class _Head:
    shape: np.ndarray  # [reference sensors, 3] mm
    origin: np.ndarray  # [3] mm
    axes: np.ndarray | None  # [2, 3]: back and up, if a bite plane gives them


@dataclass(frozen=True)
class _File:
    track: Track  # in mm
    # Each coil's sensor, where the format names them.
    sensors: dict[str, str]
    # The axis that points back unless the coils show otherwise. None if the format has no custom.
    usual_back: str | None


@dataclass(frozen=True)
class SensorReader:
    description: Description
    # For each speaker, the recording whose pose of the head all others are moved to.
    pose_files: dict[str, Path] = field(default_factory=dict)
    # For each speaker, the recordings from which the axes are judged.
    judged_files: dict[str, list[Path]] = field(default_factory=dict)
    _heads: dict[str, _Head] = field(default_factory=dict)
    _axes: dict[str, Axes | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, description: Description, recordings: Iterable[Recording], bite_files: dict[str, Path]
    ) -> "SensorReader":
        """Make a reader that treats all recordings of a speaker alike."""
        files = defaultdict(list)
        for recording in recordings:
            files[recording.speaker].append(recording.ema)
        spread = {who: own[:: -(-len(own) // _JUDGED_FILES)] for who, own in files.items()}
        return cls(description, bite_files or {who: own[0] for who, own in files.items()}, spread)

    def __call__(self, recording: Recording) -> Track:
        described, file = self.description, self._read(recording.ema)
        track, sensors = file.track, self._coil_sensors(file)
        if 0 < track.times.max(initial=0) <= described.delay:
            raise UserError(
                f"{FILE_NAME}: a delay of {described.delay:g} s outlasts a recording. "
                "Give it in seconds."
            )
        track = replace(track, times=track.times - described.delay, delay=described.delay)
        axes, notes = described.axes, self._left_out(file)
        if not (axes or described.bite_plane):
            axes = self._axes_of(file, recording)
            if axes != _OUR_AXES:
                notes.append(f"{recording.speaker}: {axes.back} points back, and {axes.up} up.")
        as_named = file.usual_back == "x" and not (described.sensors or described.reference)
        if as_named and axes == _OUR_AXES:
            return track
        names = tuple(f"{coil}_{axis}" for coil in sensors for axis in "xy")
        positions = self._midsagittal(track, list(sensors.values()), axes, recording)
        values = positions.reshape(len(positions), -1)
        return replace(track, values=values, channels=names, aliases={}, notes=tuple(notes))

    def _coil_sensors(self, file: _File) -> dict[str, str]:
        described = self.description
        named = described.sensors or file.sensors
        sensors = {coil: name for coil, name in named.items() if name not in described.reference}
        if not sensors:
            held = first_few(file.track.aliases or _sensor_names(file.track.channels), 16)
            raise UserError(
                f"{file.track.source}: its sensors are only numbered, or have unknown names "
                f"({held}). Name them in {FILE_NAME}, as in "
                "`sensors: {tongue_tip: 5, lower_lip: 7}`."
            )
        return sensors

    def _left_out(self, file: _File) -> list[str]:
        """A note that names the sensors that have positions, but no use."""
        track = file.track
        used = [*self._coil_sensors(file).values(), *self.description.reference]
        live = compress(track.channels, np.isfinite(track.values).any(0))
        taken = {track.aliases.get(name, name) for name in used}
        unused = ", ".join(name for name in _sensor_names(live) if name not in taken)
        return [f"Sensors left out: {unused}."] if unused else []

    def _axes_of(self, file: _File, recording: Recording) -> Axes:
        """Files with only x and y have our axes. In others, the speaker's coils must show them."""
        track, sensors = file.track, self._coil_sensors(file).values()
        has_z = all(f"{track.aliases.get(name, name)}_z" in track.channels for name in sensors)
        if file.usual_back == "x" and not has_z:
            return _OUR_AXES
        has_y = any(channel.endswith("_y") for channel in track.channels)
        if file.usual_back and has_y and recording.speaker not in self._axes:
            paths = self.judged_files.get(recording.speaker, [])
            mouth = self._mouth([*filter(None, map(self._read_if_sound, paths))] or [file])
            self._axes[recording.speaker] = mouth.axes(file.usual_back)
        if (axes := self._axes.get(recording.speaker)) is None:
            raise UserError(
                f"{self.pose_files.get(recording.speaker, recording.ema)}: say in {FILE_NAME} "
                "which way its axes point, as in `axes: {back: -x, up: z}`, or name a `bite_plane`."
            )
        # Swapped lips look like an axis that points down, so that is left for stage 1 to refuse.
        return Axes(back=axes.back, up=axes.up[-1])

    def _read_if_sound(self, path: Path) -> _File | None:
        try:
            self._coil_sensors(file := self._read(path))
        except (UserError, OSError):
            return None  # its own reading reports the fault
        return file

    def _mouth(self, files: list[_File]) -> Mouth:
        recordings = []
        for file in files:
            track = without_frozen_samples(file.track)[0]
            columns = dict(zip(track.channels, track.values.T, strict=True))
            pairs = product(self._coil_sensors(file).items(), "xyz")
            missing = np.full(len(track.times), np.nan)
            recordings.append(
                {
                    f"{coil}_{axis}": columns.get(f"{name}_{axis}", missing)
                    for (coil, name), axis in pairs
                }
            )
        channels = list(recordings[0])
        alike = (columns for columns in recordings if columns.keys() == set(channels))
        return Mouth.of(
            channels, (np.column_stack([own[name] for name in channels]) for own in alike)
        )

    def _midsagittal(
        self, track: Track, sensors: list[str], axes: Axes | None, recording: Recording
    ) -> np.ndarray:
        """Return [samples, sensors, 2] mm, toward the back and upward."""
        if not self.description.reference:
            assert axes is not None
            return track.sensors(sensors, axes.back[-1] + axes.up[-1]) * _signs(axes)
        head, raw = self._head(recording), track.sensors(sensors)
        still = hold_head_still(raw, self._reference(track, raw), head.shape) - head.origin
        if axes is None:
            assert head.axes is not None
            plane = still @ head.axes.T
        else:
            plane = still[..., ["xyz".index(axes.back[-1]), "xyz".index(axes.up[-1])]]
            plane *= _signs(axes)
        # A frozen coil would now move against the head. At (0, 0) it is still seen to be dead.
        for number in range(len(sensors)):
            plane[frozen_samples(track.times, raw[:, number]), number] = 0
        return plane

    def _reference(self, track: Track, others: np.ndarray) -> np.ndarray:
        """Return [samples, 3 or more, 3] mm: points that are fixed to the head."""
        names = self.description.reference
        positions = track.sensors(names)
        if len(names) > 1:
            return positions
        if f"{track.aliases.get(names[0], names[0])}_{QUATERNION[0]}" not in track.channels:
            raise UserError(
                f"{track.source}: sensor {names[0]} has no six-degree rotation, so head correction "
                f"needs three or more sensors under `reference` in {FILE_NAME}."
            )
        return six_degree_reference(positions[:, 0], track.sensors(names, QUATERNION)[:, 0], others)

    def _head(self, recording: Recording) -> _Head:
        if (speaker := recording.speaker) not in self._heads:
            path, bite = self.pose_files.get(speaker, recording.ema), self.description.bite_plane
            file = self._read(path)
            names = (
                [bite.front, bite.left, bite.right] if bite else self._coil_sensors(file).values()
            )
            others = file.track.sensors(list(names))
            reference = self._reference(file.track, others)
            try:
                head = _Head(shape := head_shape(reference), np.zeros(3), None)
                if bite:
                    plate = hold_head_still(others, reference, shape)
                    head = _Head(shape, *bite_plane_axes(plate, shape))
            except ValueError as error:
                raise UserError(f"{path}: {error}.") from None
            self._heads[speaker] = head
        return self._heads[speaker]

    def _read(self, path: Path) -> _File:
        described, suffix = self.description, path.suffix.lower()
        numbered, mview = suffix in (".pos", ".tsv"), read_mview(path)
        if suffix == ".pos":
            track = read_pos(path)
            if described.rate and not has_header(path):
                track = replace(track, times=np.arange(len(track.times)) / described.rate)
        elif suffix == ".tsv":
            track = read_wave(path)
        elif mview:
            track = mview.track
        elif suffix in (".mat", ".npy"):
            track, numbered = self._read_matrix(path), not described.columns
        else:
            track = read_est(path) if suffix == ".ema" else read_csv(path)
        self._check_rate(track)
        names = tuple(name.lower() for name in track.channels)
        track = replace(track, values=track.values * described.mm_per_unit, channels=names)
        if numbered:
            return _File(track, {}, None)
        own = _sensor_names(names)
        if mview:
            usual = ((coil, name) for coil, short in SHORT_NAMES.items() for name in short[::-1])
            return _File(track, {coil: name for coil, name in usual if name in own}, "-x")
        if not own:
            raise UserError(f"{path}: no channel is named <coil>_x or <coil>_y.")
        return _File(track, dict(zip(own, own, strict=True)), "x")

    def _check_rate(self, track: Track) -> None:
        if (rate := self.description.rate) and len(track.times) > 1:
            step = np.median(np.diff(track.times))
            if abs(step - 1 / rate) > max(0.01 / rate, 0.001 * (step % 0.001 < 1e-9)):
                raise UserError(
                    f"{track.source}: its samples are {step:g} s apart, but {FILE_NAME} gives "
                    f"a rate of {rate:g}."
                )

    def _read_matrix(self, path: Path) -> Track:
        described = self.description
        matrix = read_matrix_file(path, described.variable)
        size, width = described.values_per_sensor, matrix.shape[1]
        if not described.rate or not (size or described.columns):
            raise UserError(
                f"{path}: a bare matrix needs `rate`, and `columns` or `values_per_sensor`, "
                f"in {FILE_NAME}."
            )
        times = np.arange(len(matrix)) / described.rate
        if size and width % size == 0 and width <= _MOST_SENSORS * size:
            return Track.of_sensors(path, times, matrix.reshape(len(matrix), -1, size)[..., :3])
        if width != len(described.columns):
            expected = (
                f"up to {_MOST_SENSORS} sensors of {size}" if size else len(described.columns)
            )
            raise UserError(
                f"{path}: has {width} columns and {len(matrix)} rows, but {FILE_NAME} describes "
                f"{expected} columns. Each row must be one sample."
            )
        named = {column: name for column, name in enumerate(described.columns) if name != "-"}
        return Track(path, times, matrix[:, list(named)], tuple(named.values()))


def _sensor_names(channels: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name[:-2] for name in channels if name.endswith(("_x", "_y", "_z"))))


def _signs(axes: Axes) -> list[int]:
    return [-1 if "-" in axis else 1 for axis in (axes.back, axes.up)]
