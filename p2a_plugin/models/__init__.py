"""The networks, and what a trained model holds besides. Only the networks themselves need torch."""

# The classes go by name, so that a config can be read without importing torch.
MODELS = {
    "brnn": "p2a_plugin.models.brnn.network:BRNN",
    "tmdn": "p2a_plugin.models.tmdn.network:TMDN",
    "linear": "p2a_plugin.models.linear_map:LinearMap",
    "espnet": "p2a_plugin.models.espnet_encoder:ESPnetEncoder",
}
