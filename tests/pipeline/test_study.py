import csv
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones, Utterance
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.pipeline.study.folds import sentences
from p2a_plugin.pipeline.study.plan import Study
from p2a_plugin.pipeline.study.statistics import System, difference
from tests.workspace import ROOT


def write_study(workspace, **keys):
    path = workspace.root / "s.yaml"
    path.write_text(yaml.safe_dump({"config": "tiny.yaml"} | keys, sort_keys=False))
    return path


def rows(workspace, name="study_s"):
    with (workspace.root / "exp" / name / "runs.csv").open() as stream:
        return list(csv.DictReader(stream))


def test_the_papers_studies_have_740_runs():
    runs = [
        run
        for n in ("cells", "sizes")
        for run in Study.read(ROOT / f"conf/study/paper_{n}.yaml").runs()
    ]
    assert len({run.name for run in runs}) == 740
    assert runs[-1].config["model_conf"] == {
        "cell": "gru",
        "layers": 4,
        "units": 256,
        "merge": "concat",
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 3}, "no such key as seed"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": 10**6}, "The limit is"),
        ({"grid": {"optim": "adam"}}, "must list different"),
        ({"grid": {"optim.lr": [1]}}, "no keys of its own"),
        ({"config": None}, "name a training config"),
    ],
)
def test_a_wrong_study_is_refused(workspace, keys, message):
    with pytest.raises(UserError, match=message):
        Study.read(write_study(workspace, **keys)).runs()


def test_kill_resume_fail_and_add_seeds(workspace, p2a):
    workspace.run(1)
    folder, grid = workspace.root / "exp/study_s", {"model_conf.units": [6, 0, 12]}
    words = [
        str(n) for n in ("study", write_study(workspace, grid=grid, seeds=2), *workspace.options())
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "p2a_plugin", *words], stderr=subprocess.PIPE
    ) as first:
        assert any(line.startswith(b"1/6") for line in first.stderr)
        assert "another run" in p2a(*words)[2]
        first.send_signal(signal.SIGKILL)
    time.sleep(1)
    done = {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/result.json")}
    status, shown, messages = p2a(*words, "--nj", 2)
    assert status == 1 and "2 of 6 runs failed" in messages and "units must be" in messages
    assert done and all(path.stat().st_mtime_ns == when for path, when in done.items())
    assert [each["status"] for each in rows(workspace)] == ["done", "failed", "done"] * 2
    assert "by median: units=12" in shown
    assert {path.name for path in folder.glob("runs/*/*.pth")} == {"valid.loss.best.pth"}
    assert all(
        (folder / f"{n}.{form}").exists() for n in ("violins", "sweep") for form in ("pdf", "png")
    )

    write_study(workspace, grid={"model_conf.units": [12]}, seeds=3)
    assert "1 are left" in p2a(*words)[2]
    # A run is the experiment that the recipe gives, and the later stages take it.
    workspace.run(3, 8)
    expected = workspace.json("test/scores.json")["rmse_mm"]
    assert float(rows(workspace)[0]["test_rmse_mm"]) == pytest.approx(expected, abs=1e-4)
    options = "--datadir", workspace.data, "--expdir", folder / "runs", "--tag", "units=12_seed2000"
    assert p2a("stage", "pack", *options)[0] == 0


def test_folds_hold_out_every_training_utterance_once_and_never_the_test_set(workspace, p2a):
    (workspace.corpus / "SIMULATED").touch()
    workspace.use("tuning/train_audio_blstm.yaml", frontend="mfcc", max_epoch=1).run(1)
    status, shown, _ = p2a("study", write_study(workspace, folds=3), *workspace.options())
    assert status == 0 and "Best on the held-out folds" in shown
    pool, held = [f"u{n:02d}" for n in range(14)], []
    for fold in (workspace.root / "exp/study_s").glob("fold*"):
        sets = [
            [n.name for n in DataFolder.read(fold / "data" / s).utterances]
            for s in ("train", "valid", "test")
        ]
        assert sorted(sum(sets, [])) == pool
        held += sets[2]
        (config,) = fold.glob("runs/*seed0/config.yaml")
        assert "simulated: true" in config.read_text()
    assert sorted(held) == pool and len(rows(workspace)) == 3


def test_readings_of_a_sentence_stay_together_despite_a_slip():
    random, said = np.random.default_rng(0), []
    for sentence in range(20):
        phones = random.choice(list("abcdefghijklmnopqrst"), 25).tolist()
        for reading in phones, [*phones[:9], "sil", "z", *phones[10:]], phones[1:]:
            said.append(Utterance(f"{sentence} {len(said)}", None, TimedPhones(tuple(reading), ())))
    groups = [{each.name.split()[0] for each in group} for group in sentences(said)]
    assert len(groups) == 20 and all(len(each) == 1 for each in groups)


def test_the_interval_is_the_normal_one_and_pairs_the_utterances():
    random = np.random.default_rng(0)
    hard, by_seed, by_utterance = (
        random.uniform(1, 9, 80),
        random.normal(0, 0.1, 40),
        random.normal(0, 0.2, 80),
    )
    second = np.broadcast_to(hard[:, None], (40, 80, 2))
    first = second + 0.5 + by_seed[:, None, None] + by_utterance[:, None]
    mean, low, high = difference(
        *(System("", {}, [], each, None, None) for each in (first, second))
    )
    assert mean == pytest.approx(0.5 + by_seed.mean() + by_utterance.mean())
    reach = 1.96 * np.sqrt(by_seed.var() / 40 + by_utterance.var() / 80)
    assert [low, high] == pytest.approx([mean - reach, mean + reach], abs=0.005)
