"""An animation in the form that its file's suffix names."""

from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.pages.animation.film import write_gif, write_mp4
from p2a_plugin.pages.animation.page import write_page
from p2a_plugin.pages.animation.scene import Scene

_WRITERS = {".html": write_page, ".gif": write_gif, ".mp4": write_mp4}
_SLOWEST, _FASTEST = 0.1, 2.0


def write_animation(path: Path, scene: Scene, speed: float = 1.0) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"{path}: an animation is written as {', '.join(_WRITERS)}.")
    if not _SLOWEST <= speed <= _FASTEST:
        raise UserError(f"The speed must lie between {_SLOWEST:g} and {_FASTEST:g}, not {speed:g}.")
    _WRITERS[path.suffix.lower()](path, scene, speed)
