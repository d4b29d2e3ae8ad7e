import numpy as np
import pytest
import torch
import transformers

from p2a_plugin.core.errors import UserError
from p2a_plugin.inputs.frontends import encoder as module
from p2a_plugin.inputs.frontends.encoder import Encoder

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 16000)


def between(states, first_centre_ms, times_ms):
    centres = first_centre_ms + 20 * np.arange(len(states))
    return np.column_stack([np.interp(times_ms, centres, column) for column in states.T])


@pytest.mark.parametrize("kind", ["wav2vec2", "hubert", "wavlm"])
def test_features_are_the_librarys_hidden_states_in_the_middle_of_each_step(encoders, kind):
    ours = Encoder(str(encoders / kind), (1, 2)).pinned().features(SAMPLES, slice(21, 150))
    whole = transformers.AutoModel.from_pretrained(encoders / kind).eval()
    values = transformers.Wav2Vec2FeatureExtractor()(np.pad(SAMPLES, (0, 640)), sampling_rate=16000)
    with torch.no_grad():
        states = whole(
            torch.tensor(np.array(values.input_values)), output_hidden_states=True
        ).hidden_states
    # A frame spans 400 samples, and a step of four frames is centred 7.5 ms after its first.
    expected = between(torch.cat(states[1:3], 2)[0], 12.5, 5 * np.arange(21, 150, 4) + 7.5)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_whisper_on_its_own_length_is_whisper_on_thirty_seconds(encoders):
    network = module._load(Encoder(str(encoders / "whisper"), (2,)).pinned(), None)
    samples = np.tile(SAMPLES, 30).astype(np.float32)
    whole = transformers.WhisperModel.from_pretrained(encoders / "whisper").encoder.eval()
    mel = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt")
    with torch.no_grad():
        expected = whole(mel.input_features, output_hidden_states=True).hidden_states[2][0]
    np.testing.assert_allclose(network.states(samples), expected, atol=1e-4)
    assert len(network.states(samples[:16000])) == 50


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2"])
def test_a_sound_shows_at_its_own_time_in_every_chunk(encoders, kind):
    encoder, delays = Encoder(str(encoders / kind), (1,)).pinned(), []
    quiet, times = np.tile(SAMPLES, 20), (np.arange(1000) * 4 + 1.5) / 200
    for second in 1, 11, 19:
        loud = quiet.copy()
        loud[16000 * second - 800 : 16000 * second + 800] = np.sin(np.arange(1600) * 0.4) / 7
        first, other = (encoder.features(each, slice(0, 4000)) for each in (quiet, loud))
        change = np.square(first - other).sum(1)
        delays.append(times[change > change.max() / 10].mean() - second)
    # wav2vec 2.0's random filters have a delay of their own.
    assert delays == pytest.approx([0 if kind == "whisper" else delays[0]] * 3, abs=0.019)


def test_faults_name_their_cause(encoders, tmp_path):
    with pytest.raises(UserError, match="only 3 layers"):
        Encoder(str(encoders / "hubert"), (4,)).pinned().features(SAMPLES, slice(0, 10))
    with pytest.raises(UserError, match="holds no encoder's weights"):
        Encoder(str(tmp_path), (1,)).pinned()
