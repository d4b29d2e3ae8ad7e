import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from p2a_plugin import Articulator
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inference.export import to_onnx
from p2a_plugin.inference.predict import Source, predict
from p2a_plugin.inputs import Phones, Speech, Units
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel

LABELS = TimedPhones(("s", "a", "a", "i", "s"), (21, 1, 30, 17, 10))


def compare(model, exported):
    spec, random = model.spec, np.random.default_rng(0)
    given, source = {}, Source(LABELS)
    if phones := spec.input(Phones):
        given = {"phones": phones.vocabulary.numbers(LABELS.phones)}
        given["durations"] = np.array(LABELS.durations)
    if units := spec.input(Units):
        given["units"] = np.array(units.numbers(LABELS.phones))
    if speech := spec.input(Speech):
        shape = -(-LABELS.frame_count // speech.stride), len(speech.speech_mean)
        given["speech"] = random.normal(speech.speech_mean, speech.speech_std, shape).astype("f4")
        source = Source(LABELS, dumped={"speech": (given["speech"].copy, slice(0, 79))})
    onnx.checker.check_model(exported, full_check=True)
    (theirs,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, given)
    np.testing.assert_allclose(theirs, next(predict(model, [source])).ema, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["finished", "finished_default", "finished_fused"])
def test_trained_models_match_in_onnxruntime(request, name, p2a, tmp_path):
    packed = request.getfixturevalue(name).packed
    assert p2a("export", packed, "--out", tmp_path / "m.onnx")[0] == 0
    exported, model = onnx.load(tmp_path / "m.onnx"), Articulator.from_pretrained(packed)
    compare(model.model, exported)
    facts = {each.key: json.loads(each.value) for each in exported.metadata_props}
    assert (facts["channels"], facts["unit"], facts["frame_rate"]) == (
        list(model.channels),
        "mm",
        200,
    )


@pytest.mark.parametrize(
    ("cell", "merge", "stride", "speech"),
    [("lstm", "concat", 1, False), ("gru", "sum", 3, False), ("lstm", "product", 4, True)],
)
def test_every_shape_of_network(cell, merge, stride, speech):
    torch.manual_seed(0)
    conf = {"cell": cell, "merge": merge, "stride": stride, "layers": 3, "units": 7}
    inputs = {"token_list": ["<unk>", "a", "i", "s"]}
    if speech:
        inputs = {
            "inputs": "speech",
            "frontend": "mfcc",
            "speech_mean": [1, 2],
            "speech_std": [3, 4],
        }
    targets = {"channels": ["a_x", "a_y"], "ema_mean": [50, -9], "ema_std": [4, 5]}
    spec = ModelSpec.parse({"model_conf": conf} | inputs | targets, "test")
    model = TrainedModel(spec, spec.build_network(None).eval())
    compare(model, to_onnx(model))


def test_a_tmdn_is_refused(finished_tmdn, p2a, tmp_path):
    assert "Only a BRNN" in p2a("export", finished_tmdn.packed, "--out", tmp_path / "m.onnx")[2]
