"""The one error that users see without a traceback."""

from collections.abc import Iterable
from itertools import islice


class UserError(Exception):
    """Bad input or a bad request. The message names the file and the cause."""


def first_few(names: Iterable[str], limit: int = 5, separator: str = ", ") -> str:
    """Shorten a list for a message: 'a, b and 7 more'."""
    remaining = iter(names)
    shown = separator.join(islice(remaining, limit))
    hidden = sum(1 for _ in remaining)
    return f"{shown} and {hidden} more" if hidden else shown


def describe(error: UserError | OSError) -> str:
    named = isinstance(error, OSError) and error.filename
    return f"{error.filename}: {error.strerror}." if named else str(error)  # type: ignore[union-attr]
