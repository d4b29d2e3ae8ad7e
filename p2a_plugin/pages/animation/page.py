"""A scene as one HTML page that needs no other file and no network."""

import base64
from pathlib import Path

import numpy as np

from p2a_plugin.core.files import write_text
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.formats.audio import SAMPLE_RATE, Samples, read_audio
from p2a_plugin.pages.animation.scene import Scene
from p2a_plugin.pages.render import render


def write_page(path: Path, scene: Scene, speed: float) -> None:
    data = {
        "rate": FRAME_RATE,
        "coils": scene.coils,
        "places": _base64(scene.places.astype("<f4").tobytes()),
        "ghost": None if scene.ghost is None else _base64(scene.ghost.astype("<f4").tobytes()),
        "shapes": [
            [shape.colour, shape.weights.round(5).tolist(), shape.offsets.round(2).tolist()]
            for shape in scene.shapes
        ],
        "box": scene.box,
        "phones": scene.labels.phones,
        "ends": scene.labels.edges[1:],
    }
    audio = _base64(soundtrack(scene)) if scene.audio else None
    speeds = sorted({1.0, 0.5, 0.25, 0.1, speed}, reverse=True)
    parts = {"scene": scene, "data": data, "audio": audio, "speeds": speeds, "speed": speed}
    write_text(path, render("pages/animation/player.html.jinja", title=scene.title, **parts))


def soundtrack(scene: Scene) -> bytes:
    """Return a 16-bit WAV exactly as long as the scene, so that it can be the player's clock."""
    assert scene.audio is not None
    count = len(scene.places) * SAMPLE_RATE // FRAME_RATE
    samples = read_audio(scene.audio, scene.audio_channel, 0, count // SAMPLE_RATE + 1)[:count]
    scaled = samples * 30000 / max(np.abs(samples).max(), 1e-4)
    return Samples.of(np.pad(scaled, (0, count - len(scaled))).astype(np.int16), SAMPLE_RATE).wav


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
