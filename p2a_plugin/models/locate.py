"""Finding a packed model by its file, folder, URL or Hugging Face id."""

import hashlib
import re
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.hub import hub_errors
from p2a_plugin.formats import packed

_HUB_ID = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?/?")


def locate(source: str | Path) -> Path:
    """Return the model's zip or unpacked folder. Downloads stay in Hugging Face's cache."""
    name, path = str(source), Path(source).expanduser()
    if path.is_dir() and not (path / packed.META).exists():
        return _zip_of_experiment(path)
    if path.exists():
        return path
    on_hub = _HUB_ID.fullmatch(name)
    if on_hub and path.suffix != ".zip" and not path.parent.exists():
        return _from_hub(*on_hub.groups())
    if name.startswith(("http://", "https://")):
        return _from_url(name)
    raise UserError(f"{name}: no such file. A model is a zip from stage 9, a URL or a Hub id.")


def _zip_of_experiment(folder: Path) -> Path:
    zips, weights = sorted(folder.glob("p2a_*.zip")), folder / "valid.loss.best.pth"
    if len(zips) != 1:
        raise UserError(f"{folder}: expected {packed.META}, or the one zip that stage 9 makes.")
    if weights.exists() and weights.stat().st_mtime > zips[0].stat().st_mtime:
        raise UserError(f"{zips[0]} is older than the weights beside it. Run stage 9 again.")
    return zips[0]


def _from_hub(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    with hub_errors(f"{repository} is no file here, and fetching it from the Hub"):
        wanted = list(packed.FILES)
        return Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))


def _from_url(url: str) -> Path:
    from huggingface_hub import cached_assets_path

    from p2a_plugin.core.archives import download

    path = cached_assets_path("p2a_plugin") / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.zip"
    download(url, path)
    try:
        packed.Packed.read(path)
    except UserError as error:
        path.unlink()  # a login page must not stay cached as the model
        raise UserError(str(error).replace(str(path), url)) from None
    return path
