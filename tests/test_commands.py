"""The scripts and the installed command, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.workspace import ROOT
from tests.writers import write_mngu0


def run(*command, cwd=ROOT, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "MNGU0"} | variables
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)


def recipe(*options, script="./run.sh", **keywords):
    return run(script, "--python", sys.executable, *options, **keywords)


def test_every_stage_with_paths_relative_to_the_caller(workspace):
    for path in workspace.corpus.glob("*.TextGrid"):
        path.write_text(path.read_text("utf-8").replace('"phones"', '"my tier"'), "utf-8")
    done = recipe(
        *("--corpus-dir", "corpus", "--datadir=data", "--dumpdir", "dump", "--expdir", "exp"),
        *("--train-config", "tiny.yaml", "--train_args", "--max_epoch 1", "--tag", "tiny"),
        *("--local_data_opts", "--tier 'my tier'", "--inference_nj", 1),
        script=ROOT / "run.sh",
        cwd=workspace.root,
    )
    assert done.returncode == 0, done.stderr
    assert [f"== Stage {n}" in done.stderr for n in range(1, 11)] == [True] * 9 + [False]
    assert f"{workspace.json('test/scores.json')['rmse_mm']:.3f}" in done.stdout
    assert len(workspace.json("history.json")) == 1
    assert (workspace.experiment / "p2a_tiny.zip").exists()


def test_the_default_corpus_is_mngu0_if_it_is_set_and_else_the_demo(tmp_path):
    write_mngu0(tmp_path / "corpus")
    options = "--stop_stage", 1, "--datadir", tmp_path / "data"
    done = recipe(*options)
    assert "MNGU0 is unset" in done.stderr and "128 simulated utterances" in done.stderr
    assert recipe(*options, MNGU0=str(tmp_path / "corpus")).returncode == 0
    assert (tmp_path / "data/test/text").read_text().startswith("mngu0_s1_0007 ")


@pytest.mark.parametrize("corpus", ["demo", "folder", "hprc", "mngu0", "mngu0_norm", "mocha_timit"])
def test_each_recipe_runs_from_its_own_folder(tmp_path, corpus):
    done = recipe("--stage", 6, "--datadir", tmp_path, cwd=ROOT / f"egs2/{corpus}/p2a1")
    assert done.returncode == 1 and "Run stage 1 first" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stage x", "takes a number"),
        ("--stage", "needs a value"),
        ("--skip_train yes", "true or false"),
        ("--stge 3", "Did you mean --stage?"),
        ("--asr_config a.yaml", "Use --train_config"),
        ("--train_config best", "train_audio_best"),
        ("--corpus timit", "mocha_timit"),
        ("--corpus mngu0", "MNGU0 is not set"),
        ("--corpus folder", "--corpus_dir DIR"),
        ("--skip_upload_hf false", "--hf_repo USER/NAME"),
        ("--stage 10 --hf_repo a/b", "only with --skip_upload_hf false"),
        ("--python /bin/false", "lacks p2a_plugin"),
    ],
)
def test_a_wrong_request_gets_a_message(options, message):
    done = recipe(*options.split())
    assert done.returncode != 0
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("in_espnet", [False, True])
def test_a_new_recipe_runs_where_it_is_copied_to(workspace, tmp_path, in_espnet):
    made, copy = tmp_path / "made", tmp_path / "a colleague's espnet/egs2/lab/p2a1"
    assert run(ROOT / "egs2/TEMPLATE/p2a1/setup.sh", made).returncode == 0
    assert "exists" in run(ROOT / "egs2/TEMPLATE/p2a1/setup.sh", made).stderr
    shutil.copytree(made, copy, symlinks=True)
    shutil.rmtree(made)
    assert not [path for path in copy.rglob("*") if path.is_symlink()]
    shutil.copytree(workspace.corpus, copy / "corpus", dirs_exist_ok=True)

    # Each stands in for the making of an environment, which takes minutes.
    environment = Path(sys.executable).parents[1]
    if in_espnet:
        (tools := copy.parents[2] / "tools").mkdir()
        (tools / "activate_python.sh").write_text(f"export PATH='{environment}/bin':$PATH$UNSET")
        (copy / "toolkit/local/make_venv.sh").write_text("#!/bin/sh\nexit 1")
    else:
        link = f'ln -s \'{environment}\' "$(dirname "$0")/../.venv"'
        (copy / "toolkit/local/make_venv.sh").write_text(f"#!/bin/sh\n{link}")
    done = run("./run.sh", "--stop_stage", 4, cwd=copy, PATH=os.defpath)
    assert done.returncode == 0, done.stderr
    assert "pʰ" in (copy / "dump/token_list/tokens.txt").read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU's OpenMP only on Linux")
@pytest.mark.parametrize(
    ("own", "spins"),
    [({}, 1000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_openmp_spins_briefly_unless_the_user_chose(tmp_path, monkeypatch, own, spins):
    for name in "GOMP_SPINCOUNT", "OMP_WAIT_POLICY":
        monkeypatch.delenv(name, raising=False)
    export = "export", ROOT / "tests/packed_v1/brnn_paper.zip", "--out", tmp_path / "a.onnx"
    done = run(sys.executable, "-m", "p2a_plugin", *export, OMP_DISPLAY_ENV="verbose", **own)
    assert done.returncode == 0 and f"GOMP_SPINCOUNT = '{spins}'" in done.stderr, done.stderr


def test_print_config():
    config = yaml.safe_load(
        run(sys.executable, "-m", "p2a_plugin", "train", "--print_config").stdout
    )
    expected = {"cell": "gru", "layers": 2, "units": 128, "merge": "concat", "stride": 1}
    expected |= {"front_units": 0, "dropout": 0, "input_dropout": 0}
    assert (config["model"], config["model_conf"]) == ("brnn", expected)


def test_preparing_scoring_and_help_load_neither_torch_nor_espnet():
    light = [
        "bin.cli",
        "bin.p2a_stage",
        *(f"pipeline.stages.{n}" for n in ("prepare", "check", "score")),
    ]
    for modules, absent in (light, {"torch", "espnet2"}), (["pipeline.stages.infer"], {"espnet2"}):
        imports = ", ".join(f"p2a_plugin.{name}" for name in modules)
        done = run(sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)")
        assert "p2a_plugin" in done.stdout.split()
        assert not absent & set(done.stdout.split())


def test_an_installed_copy_runs_the_whole_recipe_anywhere(workspace, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in "p2a_plugin", "conf", "egs2/demo/p2a1/corpus":
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "setup.py", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    offline = "--offline", "--no-cache", "--no-deps", "--no-build-isolation"
    install = "pip", "install", "--python", sys.executable, "--target", site, *offline, source
    done = run(sys.executable, "-m", "uv", *install)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(source)

    outside = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    where = run(sys.executable, "-c", "import p2a_plugin as p; print(p.__file__)", **outside)
    assert where.stdout.startswith(str(site))
    config = "--train_config", "train_conformer", "--train_args", "--max_epoch 1", "--tag", "a"
    options = "--corpus_dir", workspace.corpus, *config, "--inference_args", "--batch_frames 99"
    done = run(site / "bin/p2a", "run", *options, **outside)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "exp/a/report.html").exists() and (tmp_path / "exp/a/p2a_a.zip").exists()
    demo = run(site / "bin/p2a", "run", "--stop-stage", 1, **outside)
    assert "128 simulated utterances" in demo.stderr


def test_slurm_jobs_ask_for_their_share_of_an_allocation(workspace, tmp_path):
    (srun := tmp_path / "srun").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/jobs\n')
    srun.chmod(0o755)
    cluster = {
        "P2A_BACKEND": "slurm",
        "SLURM_JOB_ID": "1",
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    options = *workspace.options(), "--nj", 3
    assert recipe(*options, "--stop_stage", 7, "--inference_nj", 2, **cluster).returncode == 0
    train, infer = (tmp_path / "jobs").read_text().splitlines()
    assert train.startswith("--cpus-per-task=3 --exact --mem=0 ") and " stage stats train " in train
    assert infer.startswith("--cpus-per-task=2 --exact ") and " stage infer " in infer


def test_p2a_train_checks_a_config_as_the_recipe_does(finished, p2a, tmp_path):
    dump, stats = finished.root / "dump", tmp_path / "stats"
    words = ["train", "--config", finished.config, "--output_dir", tmp_path, "--max_epoch", 2]
    words += "--token_list", dump / "token_list/tokens.txt", "--channels", dump / "train/channels"
    for name in "train", "valid":
        (tmp_path / name).symlink_to(dump / name)  # ESPnet would split the path at its comma
        for stream in "ema.scp,ema,kaldi_ark", "text,text,text", "durations,durations,text_int":
            words += f"--{name}_data_path_and_name_and_type", f"{tmp_path}/{name}/{stream}"
    assert p2a(*words, "--collect_stats", "true", "--output_dir", stats)[0] == 0
    words += "--stats_dir", stats / "train", "--train_shape_file", stats / "train/ema_shape"
    words += "--valid_shape_file", stats / "valid/ema_shape"
    assert "grad_clip should be greater than 0" in p2a(*words, "--grad_clip", 0)[2]
    assert "merge must be one of" in p2a(*words, "--model_conf", "merge=max")[2]
    assert not (tmp_path / "config.yaml").exists()
    assert p2a(*words)[0] == 0
    losses = [epoch["valid_loss"] for epoch in json.loads((tmp_path / "history.json").read_text())]
    assert losses == [epoch["valid_loss"] for epoch in finished.json("history.json")[:2]]
