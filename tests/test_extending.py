"""The examples of docs/extending.md, as they stand there."""

import importlib
import json
import re
import sys

import numpy as np
import pytest
import torch

from p2a_plugin import Articulator, UserError
from p2a_plugin.corpora import CORPORA
from p2a_plugin.inputs import INPUTS
from p2a_plugin.models.spec import ModelSpec
from tests.workspace import ROOT

EXAMPLES = dict(
    re.findall(
        r"(?s)```\w+\n# (\w+\.\w+)\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8")
    )
)
SMALL = {"output_size": 8, "attention_heads": 2, "num_blocks": 1}
ENCODERS = {
    "transformer": SMALL | {"linear_units": 8},
    "conformer": SMALL | {"linear_units": 8, "rel_pos_type": "latest"},
    "branchformer": SMALL | {"cgmlp_linear_units": 8},
    "e_branchformer": SMALL | {"cgmlp_linear_units": 8},
    "multiconv_conformer": SMALL | {"linear_units": 8, "cgmlp_linear_units": 16},
    "rnn": {"num_layers": 1, "hidden_size": 8, "output_size": 8},
}


@pytest.fixture
def examples(workspace, monkeypatch):
    for name, text in EXAMPLES.items():
        (workspace.root / name).write_text(text)
    monkeypatch.chdir(workspace.root)
    yield workspace
    for name in EXAMPLES:
        sys.modules.pop(name.removesuffix(".py"), None)


def has_learnt(scores):
    return scores["rmse_mm"] < 0.5 * scores["baselines"]["training_mean"]["rmse_mm"]


def test_a_transformer_trains_packs_predicts_and_fine_tunes(examples):
    examples.config.write_text(EXAMPLES["transformer.yaml"])
    examples.run(1, 9)
    assert has_learnt(scores := examples.json("test/scores.json"))
    assert Articulator.from_pretrained(examples.packed)(examples.corpus / "u15.TextGrid").mm.any()
    examples.configure(pretrained=str(examples.packed), optim_conf={"lr": 1e-12}, max_epoch=1)
    examples.run(6, 8, "--tag", "tuned")
    tuned = json.loads((examples.root / "exp/tuned/test/scores.json").read_text())
    assert tuned["rmse_mm"] == pytest.approx(scores["rmse_mm"], abs=1e-5)


def encoder(name, **settings):
    config = {"model": "espnet", "encoder": name, "encoder_conf": ENCODERS.get(name, {}) | settings}
    config |= {"token_list": list("?abc"), "channels": ["a_x"], "ema_mean": [0], "ema_std": [1]}
    return ModelSpec.parse(config, "a.yaml").build_network(None)


@pytest.mark.parametrize("name", ENCODERS)
def test_every_encoder_keeps_the_frames_and_ignores_its_batch(name):
    network, inputs = encoder(name), torch.randn(50, 3)
    network(inputs, [41, 9]).sum().backward()
    assert network.get_parameter(
        next(iter(network.named_axes().keys() - {"output.bias"}))
    ).grad.any()
    together, alone = network.eval()(inputs, [41, 9]), network(inputs[41:], [9])
    torch.testing.assert_close(together[41:], alone)


@pytest.mark.parametrize("name", ["transformer", "rnn"])
def test_padding_is_masked_in_training(name):
    rates = "dropout_rate", "positional_dropout_rate"
    network, inputs = encoder(name, **dict.fromkeys(rates * (name != "rnn"), 0)), torch.randn(50, 3)
    torch.testing.assert_close(network(inputs, [9, 41])[:9], network(inputs[:9], [9]))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("whisper", {}, "encoder must be transformer"),
        ("conformer", {"input_layer": "conv2d"}, "in encoder_conf"),
        ("rnn", {"subsample": [2]}, "must keep every step"),
        ("transformer", {"num_blocks": 10**9}, "at most 64"),
    ],
)
def test_an_encoder_that_cannot_serve_is_refused(name, settings, cause):
    with pytest.raises(UserError, match=f"a.yaml: .*{cause}"):
        encoder(name, **settings)


def test_a_users_class_loads_only_when_the_user_names_it(examples, p2a):
    examples.config.write_text(EXAMPLES["convolution.yaml"])
    examples.run(1, 9)
    assert has_learnt(examples.json("test/scores.json"))
    own_class, labels = sys.modules.pop("my_network").Convolution, examples.corpus / "u15.TextGrid"
    command = "predict", examples.packed, labels, "--out", "predicted"
    for named in (), ("--network", "os:system"):
        assert "needs the class 'my_network:Convolution'" in p2a(*command, *named)[2]
    for options in ("--download_model", examples.packed), ("--train_config=", "--tag", "tiny"):
        with pytest.raises(UserError, match="--network"):
            examples.run(7, 7, *options)
    mm = Articulator.from_pretrained(examples.packed, network=own_class)(labels).mm
    assert "my_network" not in sys.modules
    assert p2a(*command, "--network", "my_network:Convolution")[0] == 0
    written = np.loadtxt("predicted/u15.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(written[:, 1:], mm, atol=1e-3)


def test_a_new_input_is_one_file_and_a_line(examples, monkeypatch, p2a):
    monkeypatch.syspath_prepend(examples.root)
    INPUTS.append(importlib.import_module("energy").Energy)
    try:
        examples.configure(inputs=["phones", "energy"], max_epoch=8)
        examples.run(1, 9)
        assert has_learnt(examples.json("test/scores.json"))
        model, labels = (
            Articulator.from_pretrained(examples.packed),
            examples.corpus / "u15.TextGrid",
        )
        deaf, heard = model(labels).mm, model(labels, labels.with_suffix(".wav")).mm
        assert np.abs(heard[: len(deaf)] - deaf).max() > 1e-3
        assert "energy to mm" in p2a("export", examples.packed)[1]
    finally:
        INPUTS.pop()


def test_a_new_corpus_is_one_file_and_a_line(examples, monkeypatch):
    package = sys.modules["p2a_plugin.corpora"]
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(examples.root)])
    monkeypatch.setitem(CORPORA, "mine", "my_corpus:find")
    examples.run(1, 3, "--corpus", "mine")
    assert (examples.data / "test/spk2utt").read_text().startswith("anna u")
