import io
import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from p2a_plugin.pages.animation.scene import read_trajectory
from p2a_plugin.pages.animation.shapes import Mouth
from p2a_plugin.phonetics.measures import Anatomy
from tests.workspace import ROOT
from tests.writers import write_csv, write_textgrid

DEMO = ROOT / "egs2/demo/p2a1/corpus"
PHONES = ["<s>", '"', "</script><script>alert(1)//", "ʃ"]


@pytest.fixture
def recording(tmp_path):
    for suffix in ".csv", ".flac":
        shutil.copy(DEMO / f"demo_001{suffix}", tmp_path / f"<b>&{suffix}")
    write_textgrid(
        tmp_path / "<b>&.TextGrid", [(n / 2, (n + 1) / 2, p) for n, p in enumerate(PHONES)]
    )
    return tmp_path / "<b>&.csv"


def test_the_tongue_passes_through_its_coils_and_the_lips_meet_when_closed():
    rest = {
        "tongue_back": [50, 9],
        "tongue_tip": [10, 0],
        "upper_lip": [-12, 6],
        "lower_lip": [-12, -12],
    }
    shapes = Mouth(list(rest), Anatomy(rest, [], closed_lips=10)).shapes()
    places = np.array([[47, 15], [6, 5], [-12, 4], [-12, -6]])
    tongue, _, upper, _, lower = (each.outline(places) for each in shapes)
    assert all(np.hypot(*(tongue - coil).T).min() < 1e-9 for coil in places[:2])
    assert upper[:, 1].min() == pytest.approx(lower[:, 1].max(), abs=0.3)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("with_audio", [True, False])
def test_the_page_plays_offline(recording, p2a, with_audio):
    if not with_audio:
        recording.with_suffix(".flac").unlink()
    out, problems = recording.with_name("a.html"), []
    assert p2a("animate", recording, "--out", out, "--reference", DEMO / "demo_002.csv")[0] == 0
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )
        for event in "pageerror", "dialog", "requestfailed":
            page.on(event, lambda what: problems.append(what))
        page.goto(out.as_uri())
        assert page.inner_text("h1") == "<b>&"
        pictures = []
        for number, phone in enumerate(PHONES):
            page.fill("#scrub", str(100 * number + 99))
            assert page.inner_text("#phone") == phone
            pictures.append(page.evaluate("canvas.toDataURL()"))
        assert len(set(pictures)) == len(PHONES) and page.inner_text("#time") == "1.995 s"
        colours = np.array(
            Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")
        )
        for tongue_or_ghost in (221, 122, 130), (11, 98, 164):
            assert (np.abs(colours - tongue_or_ghost).max(2) < 30).sum() > 100

        page.select_option("#speed", "0.25")
        page.fill("#scrub", "100")
        page.click("#play")
        page.wait_for_function("scrub.value > 130")
        frame, sound = page.evaluate(
            "[+scrub.value, audio && [audio.currentTime, audio.playbackRate]]"
        )
        assert sound == (pytest.approx([frame / 200, 0.25], abs=0.1) if with_audio else None)
        page.select_option("#speed", "1.0")
        expect(page.locator("#play")).to_have_text("Play", timeout=20_000)
        assert page.input_value("#scrub") == page.get_attribute("#scrub", "max")
    assert not problems


def test_a_gif_lasts_as_long_as_the_speech_despite_drop_outs(recording, p2a):
    lines = recording.read_text().splitlines()
    lines[50] = lines[50].split(",")[0] + "," * 12
    recording.write_text("\n".join(lines))
    assert (
        p2a("animate", recording, "--out", out := recording.with_name("a.gif"), "--speed", 2)[0]
        == 0
    )
    with Image.open(out) as film:
        total = sum(film.seek(n) or film.info["duration"] for n in range(film.n_frames))
    assert total == pytest.approx(
        500 * soundfile.info(recording.with_suffix(".flac")).duration, abs=45
    )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_an_mp4_has_its_sound(recording, p2a):
    assert p2a("animate", recording, "--out", out := recording.with_name("a.mp4"))[0] == 0
    probe = subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", "-show_streams", out])
    lengths = {each["codec_type"]: float(each["duration"]) for each in json.loads(probe)["streams"]}
    assert lengths == pytest.approx({"video": 2.53, "audio": 2.53}, abs=0.15)


def test_a_corpus_yaml_is_applied_to_its_recordings_only(tmp_path):
    names, mm = read_trajectory(DEMO / "demo_001.csv")
    for folder in "raw", "predicted":
        (tmp_path / folder).mkdir()
    for name in "listed", "unlisted":
        np.save(tmp_path / f"raw/{name}.npy", mm * np.tile([-0.1, 0.1], len(names) // 2))
    (tmp_path / "train.txt").write_text("listed")
    (tmp_path / "corpus.yaml").write_text(
        "files: {ema: 'raw/{id}.npy'}\nunit: cm\nrate: 200\naxes: {back: -x, up: z}\n"
        f"columns: {[name.replace('_y', '_z') for name in names]}"
    )
    shutil.copy(DEMO / "demo_001.csv", tmp_path / "predicted")
    for file in "raw/listed.npy", "raw/unlisted.npy", "predicted/demo_001.csv":
        channels, values = read_trajectory(tmp_path / file)
        assert channels == names
        np.testing.assert_allclose(values, mm, atol=1e-4)


def test_what_would_be_drawn_wrongly_is_refused(recording, finished, p2a, tmp_path):
    names, mm = read_trajectory(recording)
    times = np.arange(len(mm)) / 200
    write_csv(far := tmp_path / "far.csv", times, mm + 30, names)
    write_csv(flat := tmp_path / "flat.csv", times, mm[:, :2], ["a_x", "b_x"])
    np.save(matrix := tmp_path / "a.npy", mm)
    for words, cause in [
        ([recording, "--reference", far], "far.csv: has other coils"),
        ([recording, "--reference", flat], "flat.csv: has other coils"),
        ([recording, "--model", finished.packed], "far from those of the model's speaker"),
        ([flat], "no coil has both"),
        ([matrix], "expected a .csv or .ema file"),
    ]:
        status, _, message = p2a("animate", *words, "--out", tmp_path / "a.html")
        assert status == 1 and cause in message and not (tmp_path / "a.html").exists()
