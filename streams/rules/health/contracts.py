"""Sets a dataset's contract: the assertions that it promises to meet."""

from streams.errors import Cause, Forbidden, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of
from streams.projections.health.subjects import CONTRACT
from streams.rules.curation.changes import require_named
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState
from streams.rules.health.checks import covered_value
from streams.rules.lifecycle import deletes

CONTRACT_PARTS = ("freshness", "schema", "dataQuality")


def contracts_of(state: EntityState, dataset: str) -> list[str]:
    """The dataset's contracts, soft-deleted ones last. Only proposals can give it more than one."""
    contracts = (it for it in state.entities_about(dataset) if entity_type_of(it) == "dataContract")
    own = [it for it in contracts if state.value(it, CONTRACT).get("entity") == dataset]
    return sorted(own, key=state.is_removed)


def upsert_contract(
    state: EntityState, urn: str | None, new_urn: str, properties: Json, status: str, origin: Origin
) -> str:
    """Replaces the dataset's contract, or creates it as `urn` or else `new_urn`. Returns its URN.

    The dataset must be locked, so that two callers do not each create one.
    """
    dataset = properties["entity"]
    require_named(state, origin, dataset, "dataset")
    for assertion in (it["assertion"] for part in CONTRACT_PARTS for it in properties.get(part, ())):
        require_named(state, origin, assertion, "assertion")
    own = contracts_of(state, dataset)
    if own and urn and urn not in own:
        raise Refusal(Cause.ALREADY_EXISTS, f"{quoted(dataset)} has another contract; leave out the urn")
    urn = urn or next(iter(own), new_urn)
    if not origin.may_change(urn, Privilege.WRITE):
        raise Forbidden(f"this token's write privilege does not cover the contract of {quoted(dataset)}")
    state.require_locks([urn])
    if covered_value(state, urn, CONTRACT, origin) and urn not in own:
        raise Refusal(Cause.ALREADY_EXISTS, f"{quoted(urn)} is the contract of another dataset")
    apply_or_raise(state, propose(urn, CONTRACT, properties), origin)
    value = state.value(urn, "dataContractStatus") | {"state": status}
    apply_or_raise(state, propose(urn, "dataContractStatus", value), origin)
    if refusal := deletes.set_removed(state, urn, False, origin).refusal:
        raise refusal
    return urn
