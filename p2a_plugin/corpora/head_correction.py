"""Taking the head's own movement out of sensor positions, and finding its bite plane.

Positions are [samples, sensors, 3] in mm. Faults of the geometry raise ValueError.
"""

import numpy as np

from p2a_plugin.core.means import known_mean

# Sensors closer than this to one line, or to one plane, cannot tell its sides apart.
_CLEAR_MM = 5.0
# Reference sensors that fit their rigid shape worse than this were tracked wrongly.
_WORST_FIT_MM = 3.0
# Three points about a six-degree sensor, in mm along its own axes. Their mean is the sensor.
_POINTS = np.array([[40.0, 0, 0], [-20, 35, 0], [-20, -35, 0]])


def six_degree_reference(
    position: np.ndarray, quaternion: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Return [samples, 3, 3]: three points that move with the head as one six-degree sensor does.

    `position` is [samples, 3] and `quaternion` [samples, 4], scalar first. NDI Wave can record
    the `others` relative to that sensor already. The points then stand still, so that the head's
    movement is not taken out twice.
    """
    from scipy.spatial.transform import Rotation

    known = np.isfinite(position).all(1) & (np.linalg.norm(quaternion, axis=1) > 0)
    rotation = np.full((len(known), 3, 3), np.nan)
    if known.any():
        rotation[known] = Rotation.from_quat(quaternion[known][:, [1, 2, 3, 0]]).as_matrix()
    corrected = (others - position[:, None]) @ rotation
    if not (both := np.isfinite(corrected).all(2)).any():
        return _POINTS @ rotation.mT + position[:, None]
    # The right reading of the others is the stiller one or, if the head is still, the nearer one.
    readings = others, corrected
    moved = [np.median(np.abs(mm - known_mean(mm)).sum(2)[both]) for mm in readings]
    away = [np.median(np.linalg.norm(mm, axis=2)[both]) for mm in readings]
    as_recorded, if_corrected = moved if max(moved) > 2 * min(moved) + _CLEAR_MM else away
    if as_recorded < if_corrected:
        return np.where(known[:, None, None], _POINTS, np.nan)
    return _POINTS @ rotation.mT + position[:, None]


def hold_head_still(positions: np.ndarray, reference: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Move each sample rigidly, so that its `reference` sensors come closest to `shape`.

    A sample is NaN if a reference sensor is missing, or if they do not keep their shape.
    """
    known = np.isfinite(reference).all((1, 2))
    centres = reference[known].mean(1, keepdims=True)
    moving, still = reference[known] - centres, shape - shape.mean(0)
    # Kabsch's rotation. Three points lie in a plane, so a mirror image would fit as well.
    left, _, right = np.linalg.svd(moving.mT @ still)
    left[..., -1] *= np.linalg.det(left @ right)[:, None]
    rotation = left @ right
    corrected = np.full(positions.shape, np.nan)
    corrected[known] = (positions[known] - centres) @ rotation + shape.mean(0)
    misfit = np.linalg.norm(moving @ rotation - still, axis=2).max(1)
    corrected[np.flatnonzero(known)[misfit > _WORST_FIT_MM]] = np.nan
    return corrected


def head_shape(reference: np.ndarray) -> np.ndarray:
    """[sensors, 3]: the reference sensors as a rigid body, in a typical pose of this recording."""
    known = reference[np.isfinite(reference).all((1, 2))]
    if not len(known):
        raise ValueError("no sample has all of the reference sensors")
    typical = known[np.abs(known - np.median(known, 0)).sum((1, 2)).argmin()]
    shape = np.nanmean(hold_head_still(known, known, typical), 0)
    if np.linalg.svd(shape - shape.mean(0), compute_uv=False)[1] < _CLEAR_MM:
        raise ValueError("the reference sensors lie on one line, so they cannot show a rotation")
    return shape


def bite_plane_axes(plate: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The origin [3], at the plate's front sensor, and unit vectors [2, 3] back and up.

    `plate` holds the front sensor and the two at the molars, with the head held still. Up is the
    side of the reference sensors, so it depends on neither left and right nor the axes' hand.
    """
    known = plate[np.isfinite(plate).all((1, 2))]
    if not len(known):
        raise ValueError("no sample has all of the bite plane's sensors")
    front, left, right = np.median(known, 0)
    back = (left + right) / 2 - front
    up = np.cross(left - right, back)
    if min(np.linalg.norm(back), np.linalg.norm(up) / (np.linalg.norm(back) or 1)) < _CLEAR_MM:
        raise ValueError("the bite plane's sensors lie on one line")
    up /= np.linalg.norm(up)
    height = (shape.mean(0) - front) @ up
    if abs(height) < _CLEAR_MM:
        raise ValueError("the reference sensors lie in the bite plane, so they do not show its top")
    return front, np.array([back / np.linalg.norm(back), up * np.sign(height)])
