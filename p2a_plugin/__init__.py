"""Predict how the tongue, lips and jaw move in speech."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from p2a_plugin.core.errors import UserError

if TYPE_CHECKING:
    from p2a_plugin.inference.articulator import Articulator, Trajectories
    from p2a_plugin.models.sequence import SequenceNetwork

__version__ = "0.2.0"
__all__ = ["Articulator", "SequenceNetwork", "Trajectories", "UserError"]
_MODULES = {
    "Articulator": "inference.articulator",
    "SequenceNetwork": "models.sequence",
    "Trajectories": "inference.articulator",
}


def __getattr__(name: str) -> Any:
    """Import these names on use, since they bring torch, which most commands never need."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
