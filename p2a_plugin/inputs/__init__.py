"""Frames for the models, from tracks, timed phones and audio."""
