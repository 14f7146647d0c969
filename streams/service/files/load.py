"""A load: the proposals in some files, and an account of every record in them. It needs no service."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from streams.config import Settings
from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Proposal
from streams.service.files.sources import Source
from streams.translate.files.json_records import MalformedText
from streams.translate.files.records import proposals_of_record

T = TypeVar("T")

# Indentation and a snapshot's several aspects can make a record longer than any one aspect.
_ASPECTS_IN_A_RECORD = 4


class Problem(NamedTuple):
    position: str
    cause: Cause
    reason: str


@dataclass
class Load:
    sources: Sequence[Source]
    # Called as each is found.
    on_problem: Callable[[Problem], None]
    records: int = 0
    # Records all of whose proposals were accepted.
    good_records: int = 0
    proposals: int = 0
    bad_records: int = 0
    # A snapshot can have one for each of its aspects.
    refusals: int = 0
    broken_files: list[str] = field(default_factory=list)

    def read(
        self, model: Model, settings: Settings, accept: Callable[[Proposal, str], T], done: str
    ) -> Iterator[T]:
        """Yields what `accept` makes of each proposal and its position. `done` names that in messages."""
        for source in self.sources:
            good_before, number = self.good_records, 0
            try:
                for line, record in source.records(settings.max_aspect_bytes * _ASPECTS_IN_A_RECORD):
                    number += 1
                    position = f"{source.name}, record {number} (line {line})"
                    yield from self._accepted(model, record, position, accept)
            except MalformedText as error:
                self.broken_files.append(source.name)
                good = self.good_records - good_before
                account = f"{good:,} record{' was' if good == 1 else 's were'} {done} from it"
                self.on_problem(Problem(source.name, Cause.UNDECODABLE, f"{error}; {account}"))

    def _accepted(
        self, model: Model, record: object, position: str, accept: Callable[[Proposal, str], T]
    ) -> list[T]:
        accepted: list[T] = []
        refusals, proposals = [], []
        try:
            if isinstance(record, Refusal):
                raise record
            proposals = proposals_of_record(model, record)
        except Refusal as refusal:
            refusals.append(Problem(position, refusal.cause, refusal.reason))
        for proposal in proposals:
            try:
                accepted.append(accept(proposal, position))
            except Refusal as refusal:
                which = f" (in {proposal.aspect})" if len(proposals) > 1 else ""
                refusals.append(Problem(position, refusal.cause, refusal.reason + which))
        self._count(len(accepted), refusals)
        return accepted

    def _count(self, proposals: int, problems: list[Problem]) -> None:
        self.records += 1
        self.proposals += proposals
        self.refusals += len(problems)
        if problems:
            self.bad_records += 1
        else:
            self.good_records += 1
        for problem in problems:
            self.on_problem(problem)


def check_load(model: Model, settings: Settings, load: Load) -> None:
    """Checks every proposal of a load with no service, for `ingest --dry-run`."""
    from streams.rules.entity_state import Policy  # a load that is published has no use for the rules
    from streams.rules.proposals.dry_run import dry_run

    policy = Policy(settings.max_message_bytes, max_aspect_bytes=settings.max_aspect_bytes)
    for _ in load.read(model, settings, lambda proposal, _: dry_run(model, policy, proposal), "checked"):
        pass
