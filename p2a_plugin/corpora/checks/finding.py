"""One kind of fault, and where it occurs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    title: str
    # Empty if the check found nothing.
    cases: list[str]
    advice: str
