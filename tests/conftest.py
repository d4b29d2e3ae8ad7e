from pathlib import Path

import pytest
from hypothesis import settings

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
