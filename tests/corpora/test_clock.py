"""Sentences that keep the recording's clock give the same data as those that start at 0 s."""

import numpy as np
import pytest
import soundfile

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.any_folder import read_any_folder, read_predictions
from p2a_plugin.formats.data_folder import DataFolder
from tests.writers import CHANNELS, sound, utterance, write_csv, write_textgrid

START = 61.2375


def move(corpus, late_labels=True, late_audio=False, start=START):
    intervals, times, positions = utterance(14, 250)
    write_csv(corpus / "u14.csv", times + start, positions)
    if late_labels:
        late = [(begin + start, end + start, phone) for begin, end, phone in intervals]
        write_textgrid(corpus / "u14.TextGrid", late)
    if late_audio:
        whole = np.pad(sound(intervals, 8000), (round(start * 8000), 9000))
        soundfile.write(corpus / "u14.wav", whole, 8000)


@pytest.mark.parametrize(
    ("late_labels", "late_audio", "start", "delay"),
    [
        (True, True, START, 0),
        (True, False, START, 0.04),
        (False, False, START, 0),
        (True, False, 0.5, 0),
    ],
)
def test_positions_labels_and_audio_stay_in_step(workspace, late_labels, late_audio, start, delay):
    def prepared():
        workspace.run(1)
        data = DataFolder.read(workspace.data / "test")
        return data.utterances[0], soundfile.read(data.audio()["u14"])[0]

    (workspace.corpus / "corpus.yaml").write_text(f"delay: {delay}")
    clean, clean_audio = prepared()
    move(workspace.corpus, late_labels, late_audio, start)
    moved, audio = prepared()
    assert moved.labels == clean.labels and len(clean_audio) - len(audio) < 80
    np.testing.assert_allclose(moved.ema, clean.ema, atol=1e-3)
    np.testing.assert_array_equal(audio, clean_audio[: len(audio)])


def test_audio_on_neither_clock_is_refused(workspace):
    move(workspace.corpus)
    soundfile.write(workspace.corpus / "u14.wav", np.zeros(24000), 8000)
    with pytest.raises(UserError, match="u14.wav: .* cannot be put in step"):
        workspace.use_tmdn().run(1)


@pytest.mark.parametrize("prepared", [False, True], ids=["corpus", "data folder"])
@pytest.mark.parametrize("clock", ["from 0 s", "from the sentence", "its own"])
def test_predictions_on_either_clock_are_scored_in_step(workspace, tmp_path, clock, prepared):
    move(workspace.corpus)
    workspace.run(1)
    reference = read_any_folder(workspace.data / "test" if prepared else workspace.corpus, ["u14"])
    frames = len(reference.utterances[0].ema)
    first = {"from 0 s": 0, "from the sentence": 61.0, "its own": START}[clock]
    times = first + np.arange(round((START - first) * 200) + frames + 1) / 200
    wave = np.tile(np.sin(9 * times)[:, None], len(CHANNELS))
    write_csv(tmp_path / "u14.csv", times - START * (clock == "its own"), wave)
    predicted = read_predictions(tmp_path, reference).utterances[0].ema
    expected = np.sin(9 * (START + np.arange(frames) / 200))
    np.testing.assert_allclose(predicted[:frames, 0], expected, atol=1e-3)
