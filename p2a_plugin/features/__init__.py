"""Frames for the models, from tracks and timed phones."""
