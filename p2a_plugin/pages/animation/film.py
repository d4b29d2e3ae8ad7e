"""A scene as a GIF, or as an MP4 with its sound."""

import shutil
import subprocess
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import replacing
from p2a_plugin.core.records import FRAME_RATE, Seconds
from p2a_plugin.pages.animation.page import soundtrack
from p2a_plugin.pages.animation.scene import Scene

_PICTURES_A_SECOND, _WIDTH, _HEIGHT, _HEADER = 25, 480, 400, 36
# Drawn this much larger and then reduced, which smooths the edges.
_FINE = 2
_INK, _GHOST = "#3a2f2f", "#0b62a4"
# Pillow holds every picture of a GIF in memory.
_LONGEST_GIF: Seconds = 120


def write_gif(path: Path, scene: Scene, speed: float) -> None:
    if len(scene.places) / FRAME_RATE / speed > _LONGEST_GIF:
        raise UserError(f"{path}: a GIF lasts at most {_LONGEST_GIF:g} seconds. Write an MP4.")
    pictures = _pictures(scene, speed)
    first = next(pictures).quantize(64)
    others = (picture.quantize(palette=first, dither=Image.Dither.NONE) for picture in pictures)
    with replacing(path) as scratch:
        timing = {"duration": 1000 // _PICTURES_A_SECOND, "loop": 0}
        first.save(scratch, "GIF", save_all=True, append_images=others, **timing)


def write_mp4(path: Path, scene: Scene, speed: float) -> None:
    if not (ffmpeg := shutil.which("ffmpeg")):
        raise UserError(f"{path}: MP4 needs the ffmpeg program. Install it, or write a GIF.")
    command = [ffmpeg, "-v", "error", "-f", "rawvideo", "-pix_fmt", "rgb24"]
    command += ["-s", f"{_WIDTH}x{_HEIGHT}", "-r", str(_PICTURES_A_SECOND), "-i", "-"]
    with tempfile.NamedTemporaryFile(suffix=".wav") as sound, replacing(path) as scratch:
        if scene.audio:
            Path(sound.name).write_bytes(soundtrack(scene))
            # One atempo filter goes no slower than a half.
            command += ["-i", sound.name, "-af", ",".join([f"atempo={speed**0.25}"] * 4)]
        command += ["-pix_fmt", "yuv420p", "-f", "mp4", "-y", f"file:{scratch}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as encoder:
            assert encoder.stdin is not None
            with suppress(BrokenPipeError):
                encoder.stdin.writelines(picture.tobytes() for picture in _pictures(scene, speed))
            message = encoder.communicate()[1].decode(errors="replace").strip()
        if encoder.returncode:
            raise UserError(f"{path}: ffmpeg failed: {message}")


def _pictures(scene: Scene, speed: float) -> Iterator[Image.Image]:
    low, high = np.reshape(scene.box, (2, 2))
    room = np.array([_WIDTH, _HEIGHT - _HEADER]) * _FINE
    scale, centre = (room / (high - low)).min(), room / 2 + (0, _HEADER * _FINE)
    small, large = (_font(size * _FINE) for size in (13, 26))
    caption = scene.title[:44] + "".join(f"\n{note.split(':')[0]}" for note in scene.notes[:1])

    def pixels(mm: np.ndarray) -> list[float]:
        """Return the points in pixels, or none if a coil that they follow has dropped out."""
        points = (mm - (low + high) / 2) * (scale, -scale) + centre
        return points.ravel().tolist() if np.isfinite(points).all() else []

    for frame in np.arange(0, len(scene.places), FRAME_RATE * speed / _PICTURES_A_SECOND):
        picture = Image.new("RGB", (_WIDTH * _FINE, _HEIGHT * _FINE), "white")
        pen = ImageDraw.Draw(picture)
        for places, ink in (scene.places, _INK), (scene.ghost, _GHOST):
            if places is None:
                continue
            for shape in scene.shapes:
                line = pixels(shape.outline(places[int(frame)]))
                if line and ink == _INK:
                    pen.polygon(line, shape.colour)
                if line and (ink == _INK or shape.weights.any()):
                    pen.line(line + line[:2], ink, _FINE)
            for dot in filter(None, map(pixels, places[int(frame)])):
                pen.circle(dot, 4 * _FINE, ink if ink == _INK else None, ink, _FINE)
        pen.text((8 * _FINE, 6 * _FINE), caption, _INK, small)
        phone = scene.labels.phones[bisect_right(scene.labels.edges, frame) - 1]
        pen.text(((_WIDTH - 12) * _FINE, 4 * _FINE), phone, _INK, large, "ra")
        yield picture.reduce(_FINE)


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Load matplotlib's own font, which has IPA."""
    library = find_spec("matplotlib")
    assert library and library.origin
    fonts = Path(library.origin).parent / "mpl-data/fonts/ttf"
    return ImageFont.truetype(fonts / "DejaVuSans.ttf", size)
