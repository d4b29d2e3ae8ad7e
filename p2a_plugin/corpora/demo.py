"""The simulated corpus that comes with the package. It is laid out as a user's folder is."""

from p2a_plugin.corpora.corpus import Credit
from p2a_plugin.corpora.folder import find

__all__ = ["CREDIT", "find"]

CREDIT = Credit("demo", "Apache-2.0. The speech is simulated")
