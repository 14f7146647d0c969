"""The outcome of one check."""

from enum import StrEnum

from msgspec import Struct

from streams.config import ENV_PREFIX


class Verdict(StrEnum):
    OK = "ok"
    FAILED = "failed"
    SKIPPED = "skipped"


class Finding(Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str
    # For a failure, the settings to look at, the likeliest first.
    settings: tuple[str, ...] = ()


def passed(check: str, detail: str) -> Finding:
    return Finding(check, Verdict.OK, detail)


def failed(check: str, detail: str, *settings: str) -> Finding:
    """Makes the finding of a failed check. A setting may be given by its field's name."""
    names = (ENV_PREFIX + name.upper().removeprefix(ENV_PREFIX) for name in settings)
    return Finding(check, Verdict.FAILED, " ".join(detail.split()), tuple(names))


def skipped(check: str, needed: Finding) -> Finding:
    return Finding(check, Verdict.SKIPPED, f"not checked until {needed.check} is right")
