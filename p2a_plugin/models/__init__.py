"""The networks. They need torch, and nothing of ESPnet."""

from p2a_plugin.models.brnn import BRNN
from p2a_plugin.models.network import Network

MODELS: dict[str, type[Network]] = {"brnn": BRNN}
