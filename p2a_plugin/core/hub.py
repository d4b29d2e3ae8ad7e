"""Uploading to the Hugging Face Hub, and turning its client's failures into messages."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from p2a_plugin.core.errors import UserError


@contextmanager
def hub_errors(action: str) -> Iterator[None]:
    """Report a failure as "<action> failed: <cause>", without the token or a URL's signature."""
    from huggingface_hub import get_token

    try:
        yield
    except UserError:
        raise
    # The client's errors share no base class: they differ by its version and its transfer protocol.
    except Exception as error:
        # A failed LFS transfer names only the file, and keeps the reason as its cause.
        reason = error.__cause__ if isinstance(error, RuntimeError) else None
        cause = " ".join(f"{error} {reason or ''}".split()).replace(get_token() or "\0", "***")
        cause = re.sub(r"(https?://[^\s?]+)\?[^\s'\")]+", r"\1", cause)
        raise UserError(f"{action} failed: {cause or type(error).__name__}") from None


def open_repository(name: str, private: bool) -> tuple[str, bool]:
    """Create a model repository if it is missing. Return its full id, and whether it is private."""
    from huggingface_hub import create_repo, model_info

    with hub_errors(f"Uploading to {name}"):
        name = create_repo(name, private=private, exist_ok=True).repo_id
        is_private = bool(model_info(name).private)
    if private and not is_private:
        raise UserError(f"{name} is public. Add --hf_public true, or name another repository.")
    return name, is_private


def commit_files(repository: str, files: Mapping[str, bytes], message: str) -> str:
    """Upload files by name in one commit, so that all arrive or none. Return the model's URL."""
    from huggingface_hub import CommitOperationAdd, HfApi

    hub = HfApi()
    with hub_errors(f"Uploading to {repository}"):
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        hub.create_commit(repository, additions, commit_message=message)
    return f"{hub.endpoint}/{repository}"
