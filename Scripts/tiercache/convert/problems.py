"""Reasons why the system might not start after a conversion."""

from collections.abc import Iterable
from dataclasses import dataclass

from tiercache.errors import TierCacheError


@dataclass(frozen=True)
class Problem:
    """`message` gives the cause and the remedy."""

    message: str
    # True if a check could not be made, and False if it found a fault. --skip-boot-checks passes over the former.
    unchecked: bool = False


def refuse_if_any(problems: Iterable[Problem], heading: str) -> None:
    """Raise one error that lists all the problems."""
    if lines := [f"  - {problem.message}" for problem in problems]:
        raise TierCacheError("\n".join([heading, *lines]))
