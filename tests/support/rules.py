"""Applies proposals by the rules alone, with no services.

This is not a fake of storage: it only carries one write set from each write to the next. Whatever depends on
saving, locking or reading back belongs in an integration test.
"""

from copy import copy
from itertools import count

from streams.errors import Cause
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.pipeline.write_set import LockedEntity, WriteSet
from streams.rules.decide import apply
from streams.rules.entity_state import EntityState, NeedsLocks, Policy
from streams.rules.proposals.dry_run import _NothingStored

# 2026-01-01, so that a test has times both before and after its writes.
_START_MICROS = 1_767_225_600 * 10**6


class Entities:
    """Starts empty. Each write happens one second after the one before."""

    def __init__(self, model, **policy):
        self.model, self.policy, self.writes = model, Policy(**policy), WriteSet({})
        self.clock = count(_START_MICROS, 10**6)

    def run(self, work, urns=()):
        """Calls `work` with an `EntityState`. As in a transaction, an attempt that raises leaves nothing."""
        locked, now = set(urns), next(self.clock)
        while True:
            writes = _copy_of(self.writes)
            writes.entities |= {
                urn: LockedEntity(0, 0, False, False) for urn in locked - set(writes.entities)
            }
            try:
                result = work(EntityState(self.model, self.policy, writes, _NothingStored(), now))
            except NeedsLocks as more:
                locked |= more.urns
            else:
                self.writes = writes
                return result

    def apply(self, proposal, origin=None):
        """Returns the outcome, which may hold a refusal."""
        return self.run(lambda state: apply(state, proposal, origin or Origin()))

    def write(self, *changes, origin=None):
        """Applies all or none, and raises a refusal. Each is a proposal, or the arguments of `propose`."""
        proposals = [propose(*each) if isinstance(each, tuple) else each for each in changes]

        def work(state):
            outcomes = [apply(state, proposal, origin or Origin()) for proposal in proposals]
            if refusal := next((it.refusal for it in outcomes if it.refusal), None):
                raise refusal
            return outcomes

        return self.run(work, {proposal.urn for proposal in proposals})

    def aspects(self, urn):
        return {name: it for (owner, name), it in self.writes.aspects.items() if owner == urn and it}

    def values(self, urn):
        return {name: it.value() for name, it in self.aspects(urn).items()}


class Subject:
    """One of the entities, to write to and read back."""

    def __init__(self, entities, urn):
        self.entities, self.urn = entities, urn

    def put(self, aspect, value, change_type=ChangeType.UPSERT, synchronous=False, **extra):
        proposal = propose(self.urn, aspect, value, change_type, **extra)
        return self.entities.apply(proposal, Origin(synchronous=synchronous))

    def patch(self, aspect, *operations):
        return self.put(aspect, operations, ChangeType.PATCH)

    def __getitem__(self, aspect):
        return self.entities.values(self.urn)[aspect]


def reason(outcome):
    """Why a rule refused the proposal."""
    assert outcome.status is Status.FAILED
    assert outcome.refusal.cause is Cause.BROKEN_RULE
    return outcome.refusal.reason


def _copy_of(writes):
    copied = WriteSet(**{name: copy(value) for name, value in vars(writes).items()})
    for nested in (copied.entities, copied.retired, copied.runs):
        nested |= {key: copy(value) for key, value in nested.items()}
    return copied
