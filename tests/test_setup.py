"""local/make_venv.sh with the real pip and uv, on stand-in packages from indexes on loopback."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
CUDA = ["cuda_toolkit", "nvidia_cublas", "triton"]
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("toy-1-py3-none-any.whl", folder).split("/")[-1]
"""


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def write_wheel(folder, name, version="1", code="", requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {other}\n" for other in requires)
    tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        for file, text in {"METADATA": metadata, "WHEEL": tags, "RECORD": ""}.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


@pytest.fixture
def indexes(tmp_path):
    """The URL under which `pypi` and `cpu` are served. Neither can provide pyworld."""
    for name in *CUDA, "torchaudio", "pytest":
        write_wheel(tmp_path / "pypi" / name.replace("_", "-"), name)
    write_wheel(tmp_path / "pypi/torch", "torch", requires=CUDA)
    run_uv = f"import os, sys; os.execv({UV!r}, ['uv', *sys.argv[1:]])"
    write_wheel(tmp_path / "pypi/uv", "uv", code=run_uv)
    for name in "torch", "torchaudio":
        write_wheel(tmp_path / "cpu" / name, name, "1+cpu")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.skipif(sys.platform != "linux" or not UV, reason="it needs Linux and uv")
def test_torchs_build_and_the_test_tools_are_chosen_once(tmp_path, indexes):
    project = tmp_path / "my project"
    write_wheel(project, "toy")
    (project / "local").mkdir()
    script = shutil.copy(ROOT / "local/make_venv.sh", project / "local")
    (project / "pyproject.toml").write_text(PROJECT)
    (project / "backend.py").write_text(BACKEND)
    names = [name.replace("_", "-") for name in (*CUDA, "pyworld", "torch", "torchaudio", "uv")]
    (project / "requirements.lock").write_text("".join(f"{name}==1\n" for name in names))
    (project / "requirements-dev.lock").write_text("pytest==1\n")
    variables = dict.fromkeys(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"], f"{indexes}/pypi")
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(tmp_path)}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    variables |= {"UV_NO_CONFIG": "1"}

    def set_up(*options, torch=""):
        """Return the script's messages, and what is installed besides the installers."""
        environment = variables | {"P2A_TORCH": torch}
        done = subprocess.run([script, *options], env=environment, capture_output=True, text=True)
        assert bool(done.returncode) == ("Error" in done.stderr), done.stderr
        found = {path.stem for path in project.glob(".venv/lib/*/site-packages/*.dist-info")}
        return done.stderr, {name for name in found if not name.startswith(("pip-", "uv-"))}

    on_cpu = {"toy-1", "torch-1+cpu", "torchaudio-1+cpu"}
    assert "must be cpu, cuda" in set_up(torch="gpu")[0]
    messages, installed = set_up(torch=f"{indexes}/cpu")
    assert installed == on_cpu and "Going on without pyworld" in messages
    on_cpu.add("pytest-1")
    assert set_up("--dev")[1] == on_cpu
    assert set_up() == set_up("--dev") == ("", on_cpu)

    write_wheel(tmp_path / "pypi/pyworld", "pyworld")
    others = "toy", "torch", "torchaudio", "pytest", "pyworld"
    assert set_up(torch="cuda")[1] == {f"{name}-1" for name in (*CUDA, *others)}
    assert "could not install torch's CPU build" in set_up(torch=f"{indexes}/pypi")[0]
    assert set_up(torch=f"{indexes}/cpu")[1] == on_cpu | {"pyworld-1"}
