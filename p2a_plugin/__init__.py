"""Predict how the tongue, lips and jaw move in speech."""

__version__ = "0.1.0"
