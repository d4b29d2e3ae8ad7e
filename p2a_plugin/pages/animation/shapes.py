"""Outlines around the coils. The face looks to the left, and all lengths are mm.

Only the coils and the palate are measured, and the rest is drawn to a typical adult's size. Every
outline is a linear function of the coils' positions, so a player needs one product a frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from p2a_plugin.phonetics.measures import LIPS, Anatomy, is_tongue

_POINTS_A_KNOT = 6
_SKIN, _TONGUE, _ROOF, _TOOTH = "#ecc3a8", "#dd7a82", "#e6b3ab", "#fffdf5"

# How much a point follows each coil, and then its x and y when all coils are at the origin.
type _Knot = np.ndarray


@dataclass(frozen=True)
class Shape:
    colour: str
    weights: np.ndarray  # [points, coils]
    offsets: np.ndarray  # [points, 2]

    def outline(self, places: np.ndarray) -> np.ndarray:
        """Return the outline [points, 2] for coils at the positions [coils, 2]."""
        moving = self.weights.any(0)  # a drop-out hides only what follows that coil
        return self.weights[:, moving] @ places[moving] + self.offsets


class Mouth:
    def __init__(self, coils: Sequence[str], anatomy: Anatomy) -> None:
        self.coils, self.anatomy = list(coils), anatomy
        self.rest = {name: np.array(anatomy.rest[name]) for name in coils}
        self.tongue = sorted(filter(is_tongue, coils), key=lambda name: self.rest[name][0])
        # Without a coil of its own, the jaw takes half of the lower lip's movement.
        lip = {"lower_lip": 0.5} if "lower_lip" in coils else {}
        self.jaw = {"jaw": 1.0} if "jaw" in coils else lip

    def shapes(self) -> list[Shape]:
        """Return the shapes in the order in which they are drawn."""
        return [*self._roof(), *self._tongue(), *self._lips()]

    def _knot(self, place: np.ndarray, dx: float, dy: float, **follows: float) -> _Knot:
        """Return a point that lies at place + (dx, dy) when the coils are at rest."""
        weights = np.array([follows.get(name, 0.0) for name in self.coils])
        return np.r_[weights, place + (dx, dy) - weights @ np.array(list(self.rest.values()))]

    def _on(self, coil: str, dx: float = 0, dy: float = 0, share: float = 1) -> _Knot:
        return self._knot(self.rest[coil], dx, dy, **{coil: share})

    def _tongue(self) -> Iterator[Shape]:
        if not self.tongue:
            return
        tip, back = self.tongue[0], self.tongue[-1]
        floor = np.array([self.rest[tip][0], min(self.rest[coil][1] for coil in self.tongue) - 24])
        depth = max(self.rest[back][0] - floor[0], 25)
        knots = [self._knot(floor, 4, 0, **self.jaw), self._on(tip, 2, -11, 0.7)]
        knots += [self._on(tip, -4.5, -5), *(self._on(coil) for coil in self.tongue)]
        behind = depth + floor[0] - self.rest[back][0]
        knots += [self._on(back, behind + 13, -10, 0.6)]
        knots += [self._knot(floor, depth + 16, -2, **{back: 0.2}), self._knot(floor, depth, -10)]
        yield _smooth(_TONGUE, knots)

    def _roof(self) -> Iterator[Shape]:
        if not (self.tongue and self.anatomy.palate):
            return
        # The line is where coils reach, so the palate itself lies a coil's height above it.
        line = np.array(self.anatomy.palate) + (0, 1)
        line = line[: max(2, np.flatnonzero(line[:, 1] > line[:, 1].max() - 6)[-1] + 1)]
        x = np.linspace(line[0, 0], line[-1, 0], 7)
        points = np.column_stack([x, np.interp(x, *line.T)])
        front, back, top = points[0], points[-1], points[points[:, 1].argmax()]
        knots = [self._knot(front, -5, 0), *(self._knot(point, 0, 0) for point in points[1:])]
        knots += [self._knot(back, 12, -4), self._knot(back, 19, -9), self._knot(back, 15, 3)]
        knots += [self._knot(top, 0, 7), self._knot(np.array([front[0], top[1]]), -3, 5)]
        yield _smooth(_ROOF, knots)

    def _lips(self) -> Iterator[Shape]:
        if not self.rest.keys() >= set(LIPS):
            return
        # The two lips fill the gap between their coils when they meet.
        half = max(self.anatomy.closed_lips or 0, 4) / 2
        for lip, out, fixed in ("upper_lip", 1, {}), ("lower_lip", -1, self.jaw):
            place = self.rest[lip]
            gum = place + (15, out * (5 - half))
            tooth = [(-1, 9), (-2, 2), (-0.5, -3.5), (2.5, 2), (3.5, 9)]
            yield _smooth(_TOOTH, [self._knot(gum, x, out * y, **fixed) for x, y in tooth])
            knots = [self._on(lip), self._on(lip, 0.8, -0.6 * out * half)]
            knots += [self._on(lip, 5, -out * (half - 0.7)), self._on(lip, 10, -0.6 * out * half)]
            between = {name: share / 2 for name, share in fixed.items()}
            between[lip] = between.get(lip, 0) + 0.5
            face = [(12, 8), (19, 12), (20, 22), (9, 26), (3, 21)]
            knots += [self._knot(place, x, out * y, **fixed) for x, y in face]
            yield _smooth(_SKIN, [*knots, self._knot(place, 3.5, out * 9, **between)])


def _smooth(colour: str, knots: list[_Knot]) -> Shape:
    """Return a closed curve through the knots."""
    ring = np.array([*knots, knots[0]])
    steps = np.arange(len(knots) * _POINTS_A_KNOT) / _POINTS_A_KNOT
    curve = CubicSpline(np.arange(len(ring)), ring, bc_type="periodic")(steps)
    return Shape(colour, curve[:, :-2], curve[:, -2:])
