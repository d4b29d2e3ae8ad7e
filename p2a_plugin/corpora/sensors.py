"""From an articulograph's file and its description to named coils in the midsagittal plane."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track
from p2a_plugin.corpora.corpus import Recording
from p2a_plugin.corpora.description import FILE_NAME, Axes, Description
from p2a_plugin.corpora.head_correction import bite_plane_axes, head_shape, hold_head_still
from p2a_plugin.formats.carstens import has_header, read_pos
from p2a_plugin.formats.est import read_est
from p2a_plugin.formats.matlab import read_mview
from p2a_plugin.formats.matrix import read_matrix_file
from p2a_plugin.formats.ndi import read_wave
from p2a_plugin.formats.table import read_csv

_OUR_AXES, _MVIEW_AXES = Axes(back="x", up="y"), Axes(back="-x", up="z")
# More than any articulograph has, so a wider matrix has its samples along the wrong axis.
_MOST_SENSORS = 32
_MVIEW_SENSORS = {
    "tongue_dorsum": "tr",
    "tongue_body": "tb",
    "tongue_tip": "tt",
    "jaw": "jaw",
    "upper_lip": "ul",
    "lower_lip": "ll",
}


@dataclass(frozen=True)
class _Head:
    shape: np.ndarray  # [reference sensors, 3] mm
    origin: np.ndarray  # [3] mm
    axes: np.ndarray | None  # [2, 3]: back and up, if a bite plane gives them


@dataclass(frozen=True)
class SensorReader:
    description: Description
    # For each speaker, the recording whose pose of the head all others are moved to.
    pose_files: dict[str, Path] = field(default_factory=dict)
    _heads: dict[str, _Head] = field(default_factory=dict)

    def __call__(self, recording: Recording) -> Track:
        described = self.description
        track, usual_sensors, usual_axes = self._read(recording.ema)
        if 0 < track.times.max(initial=0) <= described.delay:
            raise UserError(
                f"{FILE_NAME}: a delay of {described.delay:g} s outlasts a recording. "
                "Give it in seconds."
            )
        track = replace(track, times=track.times - described.delay)
        axes = described.axes or usual_axes
        sensors = described.sensors or usual_sensors
        if not sensors:
            raise UserError(
                f"{recording.ema}: its sensors are only numbered. Name them in {FILE_NAME}, "
                "as in `sensors: {tongue_tip: 5, lower_lip: 7}`."
            )
        if axes is None and not described.bite_plane:
            raise UserError(
                f"{recording.ema}: say in {FILE_NAME} which way its axes point, as in "
                "`axes: {back: -x, up: z}`, or name a `bite_plane`."
            )
        if axes == _OUR_AXES and not (described.sensors or described.reference):
            return track
        sensors = {coil: each for coil, each in sensors.items() if each not in described.reference}
        names = tuple(f"{coil}_{axis}" for coil in sensors for axis in "xy")
        positions = self._midsagittal(track, list(sensors.values()), axes, recording)
        return replace(track, values=positions.reshape(len(positions), -1), channels=names)

    def _midsagittal(
        self, track: Track, sensors: list[str], axes: Axes | None, recording: Recording
    ) -> np.ndarray:
        """[samples, sensors, 2]: back and up."""
        if reference := self.description.reference:
            head = self._head(recording)
            still = hold_head_still(track.sensors(sensors), track.sensors(reference), head.shape)
            if head.axes is not None:
                return (still - head.origin) @ head.axes.T
            track = Track.of_sensors(track.source, track.times, still, sensors)
        assert axes is not None
        signs = [-1 if "-" in each else 1 for each in (axes.back, axes.up)]
        return track.sensors(sensors, axes.back[-1] + axes.up[-1]) * signs

    def _head(self, recording: Recording) -> _Head:
        if (speaker := recording.speaker) not in self._heads:
            path, bite = self.pose_files.get(speaker, recording.ema), self.description.bite_plane
            track = self._read(path)[0]
            reference = track.sensors(self.description.reference)
            try:
                head = _Head(shape := head_shape(reference), np.zeros(3), None)
                if bite:
                    plate = track.sensors([bite.front, bite.left, bite.right])
                    still = hold_head_still(plate, reference, shape)
                    head = _Head(shape, *bite_plane_axes(still, shape))
            except ValueError as error:
                raise UserError(f"{path}: {error}.") from None
            self._heads[speaker] = head
        return self._heads[speaker]

    def _read(self, path: Path) -> tuple[Track, dict[str, str], Axes | None]:
        """A file's track in mm, and the sensors and axes that its format implies, if any."""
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
            return track, {}, None
        if mview:
            present = {coil: each for coil, each in _MVIEW_SENSORS.items() if f"{each}_x" in names}
            return track, present, _MVIEW_AXES
        own = [name[:-2] for name in names if name.endswith(("_x", "_y", "_z"))]
        if not own:
            raise UserError(f"{path}: no channel is named <coil>_x or <coil>_y.")
        ends = {name[-2:] for name in names}
        axes = None if "_z" in ends and not ends >= {"_x", "_y"} else _OUR_AXES
        return track, dict(zip(own, own, strict=True)), axes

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
        named = {n: name for n, name in enumerate(described.columns) if name != "-"}
        return Track(path, times, matrix[:, list(named)], tuple(named.values()))
