"""What phoneticians measure from coil positions: the lips, distances from the palate, speeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import FRAME_RATE, coil_of

LIPS = "upper_lip", "lower_lip"
_BIN_MM, _FEWEST_IN_A_BIN = 2.0, 10
# Not the very highest, which may be a tracking error.
_TOUCHING = 0.995
# The standard deviation, in frames, of the Gaussian that keeps sensor noise out of velocities.
_SMOOTHING = 2


@dataclass(frozen=True)
class Anatomy:
    """What a speaker's recordings show of the parts that stand still. All in mm."""

    # Each coil's mean [x, y].
    rest: dict[str, list[float]]
    # [x, y] points from front to back. Empty without tongue coils.
    palate: list[list[float]]
    # How far the upper lip's coil is above the lower one's when the lips meet.
    closed_lips: float | None

    @classmethod
    def fit(cls, channels: Sequence[str], mm: np.ndarray) -> "Anatomy":
        """Estimate it from positions [frames, channels], NaN where a coil dropped out."""
        recorded = coils(channels, mm).items()
        places = {name: xy for name, xy in recorded if np.isfinite(xy).all(1).any()}
        tongue = [xy for name, xy in places.items() if is_tongue(name)]
        gap = None
        if places.keys() >= set(LIPS):
            upper, lower = (places[lip][:, 1] for lip in LIPS)
            gap = float(np.nan_to_num(np.nanquantile(upper - lower, 0.02)))
        rest = {name: known_mean(xy).tolist() for name, xy in places.items()}
        return cls(rest, _upper_hull(np.concatenate(tongue)) if tongue else [], gap)


def is_tongue(coil: str) -> bool:
    return coil.startswith("tongue")


def coils(channels: Sequence[str], mm: np.ndarray) -> dict[str, np.ndarray]:
    """Return [frames, 2] for each coil that has both an x and a y."""
    names = dict.fromkeys(map(coil_of, channels))
    whole = (name for name in names if {f"{name}_x", f"{name}_y"} <= set(channels))
    return {name: mm[:, [channels.index(f"{name}_{axis}") for axis in "xy"]] for name in whole}


def constrictions(
    channels: Sequence[str], mm: np.ndarray, anatomy: Anatomy
) -> dict[str, np.ndarray]:
    """Return [frames] mm by name, for the lip and palate measures that these coils allow."""
    places, found = coils(channels, mm), {}
    if places.keys() >= set(LIPS):
        upper, lower = (places[lip] for lip in LIPS)
        found["lip_aperture"] = np.hypot(*(upper - lower).T)
        if anatomy.rest.keys() >= set(LIPS):
            at_rest = sum(anatomy.rest[lip][0] for lip in LIPS)
            found["lip_protrusion"] = (at_rest - upper[:, 0] - lower[:, 0]) / 2
    for name in filter(is_tongue, places if anatomy.palate else ()):
        found[f"{name}_to_palate"] = _below(places[name], np.array(anatomy.palate))
    return found


def velocities(channels: Sequence[str], mm: np.ndarray) -> dict[str, np.ndarray]:
    """Return [frames] mm/s by name: each channel's velocity, and each coil's speed."""
    from scipy.ndimage import gaussian_filter1d  # slow to import, and most predictions need none

    reach = 4 * _SMOOTHING + 1
    # Point-mirrored ends keep a steady movement steady.
    longer = np.pad(mm.astype(np.float64), ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    steps = np.gradient(gaussian_filter1d(longer, _SMOOTHING, 0), axis=0)[reach:-reach] * FRAME_RATE
    found = {f"{name}_velocity": steps[:, column] for column, name in enumerate(channels)}
    return found | {f"{name}_speed": np.hypot(*xy.T) for name, xy in coils(channels, steps).items()}


def _upper_hull(points: np.ndarray) -> list[list[float]]:
    """Return the convex line over the highest places that the tongue reaches."""
    x, y = points[np.isfinite(points).all(1)].astype(np.float64).T
    bins = np.floor(x / _BIN_MM)
    numbers, counts = np.unique(bins, return_counts=True)
    hull: list[list[float]] = []
    for number in numbers[counts >= np.minimum(max(_FEWEST_IN_A_BIN, len(x) / 2000), counts.max())]:
        inside = bins == number
        top = [float(x[inside].mean()), float(np.quantile(y[inside], _TOUCHING))]
        while len(hull) > 1 and np.linalg.det(np.subtract([hull[-1], top], hull[-2])) >= 0:
            hull.pop()
        hull.append(top)
    return hull if len(hull) > 1 else [[hull[0][0] + side, hull[0][1]] for side in (-1, 1)]


def _below(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return the distances [frames] of points from a line of segments, negative above it."""
    nearest = np.full(len(points), np.inf)
    for start, along in zip(line, np.diff(line, axis=0), strict=False):
        share = ((points - start) @ along / (along @ along)).clip(0, 1)
        nearest = np.minimum(nearest, np.hypot(*(points - start - share[:, None] * along).T))
    return np.copysign(nearest, np.interp(points[:, 0], *line.T) - points[:, 1])
