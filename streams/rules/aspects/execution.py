"""Keeps the result of an ingestion run as it is once the run has ended."""

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.rules.proposals.draft import Draft

_FINAL = ("SUCCESS", "ABORTED", "CANCELLED", "DUPLICATE")


def keep_final_result(draft: Draft) -> Json | None:
    previous, status = draft.previous(), draft.value["status"]
    if previous is None or previous["status"] not in _FINAL or status == "ROLLING_BACK":
        return None
    if status == previous["status"]:
        return previous
    reason = f"status: the run ended as {previous['status']}, and cannot become {quoted(status)}"
    raise Refusal(Cause.BROKEN_RULE, reason)
