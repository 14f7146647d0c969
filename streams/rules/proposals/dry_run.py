"""Validates a proposal with no store: by the checks, and by the rules as if nothing were stored."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Origin, Proposal, StoredAspect
from streams.model.pipeline.write_set import LockedEntity, PointSlot, Slot, WriteSet
from streams.rules.decide import apply_request
from streams.rules.entity_state import EntityState, NeedsLocks, Policy
from streams.rules.proposals.checks import check
from streams.rules.proposals.system_metadata import check_aspect_size


def dry_run(model: Model, policy: Policy, proposal: Proposal) -> None:
    """Raises `Refusal` for a bad proposal. Conditions and patches need the store, and are skipped."""
    request = check(model, proposal)
    check_aspect_size(len(proposal.payload or b""), policy)
    if request.json is None:
        return
    writes = WriteSet({request.urn: LockedEntity(id=0, revision=0, present=False, has_rows=False)})
    state = EntityState(model, policy, writes, _NothingStored(), clock_micros=0)
    with suppress(NeedsLocks):  # a side effect on another entity, which cannot refuse this proposal
        if refusal := apply_request(state, replace(request, conditions=None), Origin()).refusal:
            raise refusal


class _NothingStored:
    def locked_aspects(self, slots: Collection[Slot]) -> dict[Slot, StoredAspect]:
        return {}

    def locked_points(self, slots: Collection[PointSlot]) -> dict[PointSlot, StoredAspect]:
        return {}

    def newest_points(
        self, urn: str, name: str, path: Sequence[str], left_out: Collection[PointSlot]
    ) -> dict[PointSlot, StoredAspect]:
        return {}

    def other_aspects(self, urns: Sequence[str], names: Sequence[str]) -> dict[Slot, StoredAspect]:
        return {}

    def columns_of(self, urn: str) -> list[str]:
        return []

    entities_about = naming_as_sibling = awaiting = columns_of

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        return []
