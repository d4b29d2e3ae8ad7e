"""The networks. They need torch, and nothing of ESPnet."""

from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.models.linear_map import LinearMap
from p2a_plugin.models.network import Network
from p2a_plugin.models.tmdn.network import TMDN

MODELS: dict[str, type[Network]] = {"brnn": BRNN, "tmdn": TMDN, "linear": LinearMap}
