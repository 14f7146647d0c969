"""The outcomes of one submission."""

from msgspec import Struct, field

from streams.model.pipeline.records import Outcome, Proposal, Status
from streams.model.text import printable

_APPLIED, _UNCHANGED = Status.APPLIED, Status.UNCHANGED


class Detail(Struct, frozen=True):
    urn: str | None
    aspect: str | None
    status: Status
    reason: str | None


class Receipt(Struct):
    applied: int = 0
    unchanged: int = 0
    failed: int = 0
    # Applied or unchanged, but naming a definition that did not exist yet.
    unresolved: int = 0
    details: list[Detail] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.applied + self.unchanged + self.failed

    def count(self, outcome: Outcome) -> None:
        if outcome.status is _APPLIED:
            self.applied += 1
        elif outcome.status is _UNCHANGED:
            self.unchanged += 1
        else:
            self.failed += 1
        if outcome.unresolved:
            self.unresolved += 1

    def describe(self, proposal: Proposal | None, outcome: Outcome) -> None:
        urn, aspect = (proposal.urn, proposal.aspect) if proposal else (None, None)
        reason = printable(outcome.refusal.reason) if outcome.refusal else None
        self.details.append(
            Detail(urn and printable(urn), aspect and printable(aspect), outcome.status, reason)
        )
