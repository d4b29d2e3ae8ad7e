"""Predict how the tongue, lips and jaw move in speech."""

from typing import TYPE_CHECKING, Any

from p2a_plugin.core.errors import UserError

if TYPE_CHECKING:
    from p2a_plugin.inference.articulator import Articulator, Trajectories

__version__ = "0.1.0"
__all__ = ["Articulator", "Trajectories", "UserError"]


def __getattr__(name: str) -> Any:
    """These two bring torch, which most commands never need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from p2a_plugin.inference import articulator

    return getattr(articulator, name)
