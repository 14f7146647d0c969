"""Conditional writes: If-Version-Match, If-Unmodified-Since, If-Modified-Since and If-None-Match."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from streams.errors import Cause, Refusal
from streams.model.pipeline.records import StoredAspect
from streams.model.text import quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Conditions:
    version: str | None
    unmodified_since: int | None
    modified_since: int | None
    # A CREATE that meets what exists is dropped, and not failed.
    only_if_absent: bool

    def check(self, stored: StoredAspect | None, creating: bool) -> None:
        if self.version is not None:
            actual = "-1" if stored is None or creating else str(stored.version)
            if self.version != actual and not (self.version == "-1" and stored and stored.is_default):
                raise _failed(
                    f"If-Version-Match: Expected version {self.version[:40]}, actual version {actual}"
                )
        if self.unmodified_since is not None and stored and stored.changed_at > self.unmodified_since:
            raise _failed(f"If-Unmodified-Since: the aspect changed at {_instant(stored.changed_at)}")
        if self.modified_since is not None and stored is None:
            raise _failed("If-Modified-Since: the aspect does not exist")
        if self.modified_since is not None and stored and stored.changed_at <= self.modified_since:
            raise _failed(f"If-Modified-Since: the aspect last changed at {_instant(stored.changed_at)}")


def parse_conditions(headers: dict[str, str]) -> Conditions:
    named = {name.lower(): value for name, value in headers.items()}
    return Conditions(
        version=named.get("if-version-match"),
        unmodified_since=_millis("If-Unmodified-Since", named.get("if-unmodified-since")),
        modified_since=_millis("If-Modified-Since", named.get("if-modified-since")),
        only_if_absent=named.get("if-none-match") == "*",
    )


def _millis(header: str, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        return (datetime.fromisoformat(text) - _EPOCH) // timedelta(milliseconds=1)
    except (ValueError, TypeError, OverflowError):
        reason = f"headers.{header}: {quoted(text)} is not an instant such as 2026-01-01T00:00:00Z"
        raise Refusal(Cause.INVALID_PROPOSAL, reason) from None


def _instant(millis: int) -> str:
    return (_EPOCH + timedelta(milliseconds=millis)).isoformat(timespec="milliseconds")


def _failed(reason: str) -> Refusal:
    return Refusal(Cause.CONDITION_FAILED, reason)
