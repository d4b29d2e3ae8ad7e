"""Positions and speech features, to and from the scale that the networks work in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Richmond (2009) divides by four standard deviations, as mngu0's normalised package does.
_STDS_A_UNIT = 4
_SMALLEST_STD = 1e-3


@dataclass(frozen=True)
class Normaliser:
    mean: np.ndarray  # [channels] mm, or [features]
    std: np.ndarray

    @classmethod
    def from_sums(cls, count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> "Normaliser":
        mean = total / count
        return cls(mean, np.sqrt((squares / count - mean**2).clip(_SMALLEST_STD**2)))

    @cached_property
    def scale(self) -> np.ndarray:
        """The mm in one normalised unit, [channels]."""
        return _STDS_A_UNIT * self.std

    def normalise(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).astype(np.float32, copy=False)

    def to_mm(self, normalised: np.ndarray) -> np.ndarray:
        return (normalised * self.scale + self.mean).astype(np.float32)

    def distance_in_mm(self, normalised: np.ndarray) -> np.ndarray:
        return (normalised * self.scale).astype(np.float32)
