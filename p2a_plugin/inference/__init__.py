"""Trained models and their predictions, without ESPnet's training stack."""
