"""The versions of an aspect that keeps changing, and the loop that they may show."""

from typing import NamedTuple

from msgspec import Struct


class Rewrite(NamedTuple):
    """One version, without its value."""

    version: int
    revision: int
    actor: str
    pipeline: str | None
    run_id: str
    submission: str | None
    # Equal for values that differ only in the times of their audit stamps.
    digest: str
    # How many texts and names of fields the value has.
    items: int


class Loop(Struct, frozen=True):
    urn: str
    aspect: str
    per_minute: float
    writers: list[str]
