"""Acoustic features of audio: LSFs, mel spectra and a speech encoder's states."""
