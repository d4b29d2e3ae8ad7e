"""huggingface_hub reads its address and its cache as it loads, so each step is a process."""

import os
import re
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pytest
from huggingface_hub import ModelCard

from tests.hub import TOKEN, Hub


@pytest.fixture
def hub(tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def run(*words, token=TOKEN, protocol="xet"):
            variables = {
                key: value for key, value in os.environ.items() if not key.startswith("HF_")
            }
            variables |= {
                "HF_ENDPOINT": server.url,
                "HF_HOME": str(tmp_path / "hf"),
                "HF_TOKEN": token,
            }
            variables |= {
                "HF_HUB_DISABLE_XET": str(int(protocol != "xet")),
                "HF_HUB_DISABLE_TELEMETRY": "1",
                "NO_PROXY": "*",
            }
            command = [sys.executable, *map(str, words)]
            done = subprocess.run(command, env=variables, capture_output=True, text=True)
            assert token not in done.stdout + done.stderr and "Traceback" not in done.stderr
            return done.stdout + done.stderr

        server.run = run
        yield server
        server.shutdown()


def upload(workspace, *options):
    return (
        "-m",
        "p2a_plugin",
        "stage",
        "upload",
        *workspace.options(),
        "--hf_repo",
        "lab/model",
        *options,
    )


def test_upload_then_load_by_id(hub, finished, workspace):
    assert "uploaded, private" in hub.run(*upload(finished, "--corpus_licence", "CC <BY>"))
    files = hub.files["lab/model"]
    assert hub.private == {"lab/model": True} and hub.protocol == "xet"
    assert files["model.pth"] == zipfile.Path(finished.packed, "model.pth").read_bytes()
    assert set(files) == {"README.md", "meta.yaml", "config.yaml", "model.pth", "speaker.json"}
    assert not any(str(finished.root.parent).encode() in each for each in files.values())
    card, rmse = (
        ModelCard(files["README.md"].decode()),
        finished.json("test/scores.json")["rmse_mm"],
    )
    assert card.data.library_name == "espnet"
    assert all(
        text in card.text for text in (f"{rmse:.3f}", r"CC \<BY\>", 'pretrained("lab/model")')
    )

    program = """if True:
        import sys
        from espnet_model_zoo.downloader import ModelDownloader
        from p2a_plugin.bin import cli
        print(sorted(ModelDownloader().download_and_unpack("https://huggingface.co/lab/model")))
        for stage in "prepare", "infer", "score":
            cli.main(["stage", stage, *sys.argv[1:], "--download_model", "lab/model"])
        cli.main(["export", "lab/absent"])
    """
    shown = hub.run("-c", program, *workspace.options())
    assert "['model_file', 'speaker_file', 'train_config']" in shown
    assert f"{rmse:.3f}" in shown and "lab/absent is no file here" in shown


def test_nothing_goes_to_a_public_repository_unasked_or_with_a_wrong_token(hub, finished):
    hub.private["lab/model"] = False
    assert "is public" in hub.run(*upload(finished))
    assert "Invalid credentials" in hub.run(*upload(finished), token="hf_wrongToken")
    assert not hub.files["lab/model"]
    assert "uploaded, public" in hub.run(
        *upload(finished, "--hf_public", "true", "--corpus_licence", "CC0")
    )


@pytest.mark.parametrize("protocol", ["xet", "lfs"])
def test_a_failed_transfer_gives_its_cause_and_a_second_try_succeeds(hub, tmp_path, protocol):
    program = """if True:
        import pathlib, sys
        from p2a_plugin.core import hub
        files = {"model.pth": pathlib.Path(sys.argv[1]).read_bytes(), "meta.yaml": b"{}"}
        try:
            hub.commit_files(hub.open_repository("lab/model", True)[0], files, "Upload")
        except hub.UserError as error:
            print("Error:", error)
    """
    weights = np.random.default_rng(0).normal(size=100_000).astype(np.float32).tobytes()
    (tmp_path / "weights").write_bytes(weights)
    hub.refuses_weights = True
    shown = hub.run("-c", program, tmp_path / "weights", protocol=protocol)
    assert re.search("Error: Uploading to lab/model failed: .*403", shown)
    assert "secret" not in shown and not hub.files["lab/model"]
    hub.refuses_weights = False
    assert "Error" not in hub.run("-c", program, tmp_path / "weights", protocol=protocol)
    assert hub.files["lab/model"]["model.pth"] == weights and hub.protocol == protocol


def test_a_model_by_url(hub, finished, tmp_path):
    hub.blobs |= {"m.zip": finished.packed.read_bytes(), "login.zip": b"<html>"}
    program = """if True:
        import sys
        from p2a_plugin.bin import cli
        for url in sys.argv[2:]:
            cli.main(["export", url, "--out", sys.argv[1]])
    """
    urls = (f"{hub.url}/blobs/{name}" for name in hub.blobs)
    assert "login.zip: not a model" in hub.run("-c", program, tmp_path / "m.onnx", *urls)
    assert (tmp_path / "m.onnx").exists() and len(list(tmp_path.rglob("*.zip"))) == 1
