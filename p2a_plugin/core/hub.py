"""The Hugging Face Hub's faults, as messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from p2a_plugin.core.errors import UserError


@contextmanager
def hub_errors(doing: str) -> Iterator[None]:
    """The message never holds the token."""
    from huggingface_hub import get_token
    from huggingface_hub.errors import HTTPError

    try:
        yield
    except (HTTPError, OSError, ValueError) as error:
        cause = " ".join(str(error).split()).replace(get_token() or "\0", "***")
        raise UserError(f"{doing} failed: {cause}") from None
