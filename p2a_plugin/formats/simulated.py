"""The file that marks a folder of recordings, data or predictions as simulated."""

from pathlib import Path

MARK = "SIMULATED"


def is_marked(folder: Path) -> bool:
    return (folder / MARK).exists()
