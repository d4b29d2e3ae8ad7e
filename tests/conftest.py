from pathlib import Path

import pytest
from hypothesis import settings

from p2a_plugin.bin import cli
from tests.encoders import write_encoders
from tests.workspace import Workspace

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real files in ../shared are absent")
    return folder


@pytest.fixture
def workspace(tmp_path):
    """A small corpus of its own, and no stage run."""
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Every stage run once. Tests only read it."""
    workspace = Workspace(tmp_path_factory.mktemp("finished"), epochs=25)
    workspace.run(1, 9)
    return workspace


@pytest.fixture(scope="session")
def finished_tmdn(tmp_path_factory):
    """The same from audio."""
    workspace = Workspace(tmp_path_factory.mktemp("tmdn")).use_tmdn(max_epoch=60, batch_frames=64)
    workspace.run(1, 9)
    return workspace


@pytest.fixture(scope="session")
def finished_default(tmp_path_factory):
    """The default config, with every input that it can take."""
    settings = {"phone_inputs": ["features", "timing", "units"], "unit_count": 4, "max_epoch": 25}
    workspace = Workspace(tmp_path_factory.mktemp("default"))
    workspace.use("train.yaml", optim_conf={"lr": 0.01}, average_updates=10, **settings).run(1, 9)
    return workspace


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A folder with a tiny, random encoder of each kind."""
    return write_encoders(tmp_path_factory.mktemp("encoders"))


@pytest.fixture(scope="session")
def finished_fused(tmp_path_factory, encoders):
    encoder = {"name": str(encoders / "whisper"), "layers": [1, 2]}
    settings = {"frontend_conf": encoder, "optim_conf": {"lr": 0.01}, "average_updates": 10}
    workspace = Workspace(tmp_path_factory.mktemp("fused"))
    workspace.use("tuning/train_fused.yaml", max_epoch=30, **settings).run(1, 9)
    return workspace


@pytest.fixture
def p2a(capsys):
    """Run a command in this process. Returns its status, its output and its messages."""

    def run(*words):
        capsys.readouterr()
        return cli.main([str(word) for word in words]), *capsys.readouterr()

    return run
