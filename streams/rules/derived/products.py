"""Keeps each asset's `dataProducts`, which search filters by, in line with the products that list it.

An entry is written under the lock of both the asset and the product, and belongs to no run. Entries for
other products stay as they are, whoever sent them.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import orjson

from streams.errors import Cause, Refusal
from streams.model.pipeline.records import Origin
from streams.model.privileges import Privilege
from streams.model.urns.identity import can_have
from streams.model.validation.validator import canonical_json
from streams.rules.derived.values import PRODUCTS, derived_proposal, put_checked
from streams.rules.entity_state import EntityState
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.side_effects import note_refused

PROPERTIES = "dataProductProperties"
FOLLOWED = frozenset({"dataProductKey", PROPERTIES})
_END, _PORT = "destinationUrn", "outputPort"

# Whether each asset is an output port.
Assets = Mapping[str, bool]


def assets_of(state: EntityState, urn: str) -> Assets:
    """The assets that a product lists. Another entity lists none."""
    stored = state.aspect(urn, PROPERTIES) if urn.startswith("urn:li:dataProduct:") else None
    return _assets_in(stored.json) if stored else {}


def follow(state: EntityState, product: str, before: Assets) -> None:
    """Updates the assets that have joined or left a product, given its `assets_of` before it changed."""
    now = assets_of(state, product)
    changed = [it for it in _changed(before, now) if can_have(state.model, it, PRODUCTS)]
    # An asset that does not exist is locked too, so that whoever creates it sees this change.
    state.require_locks(changed)
    for asset in changed:
        state.writes.subjects.setdefault(asset, set()).add(product)
        if state.exists(asset):
            _set_entries(state, asset, {product: now.get(asset)})


def join_products(state: EntityState, asset: str) -> None:
    """Gives a new entity the products that listed it before it existed."""
    if can_have(state.model, asset, PRODUCTS):
        _set_entries(
            state, asset, {it: assets_of(state, it).get(asset) for it in state.entities_about(asset)}
        )


def check_assets(draft: Draft) -> None:
    """The rule for `dataProductProperties`."""
    if draft.origin.grants is not None:
        before, now = assets_of(draft.state, draft.urn), _assets_in(orjson.dumps(draft.value))
        require_covered(_changed(before, now), draft.origin)


def require_covered(assets: Iterable[str], origin: Origin) -> None:
    """Refuses the whole change: without its side effect, a search by the product would be wrong."""
    if not all(origin.may_change(it, Privilege.DELETE) for it in assets):
        raise Refusal(Cause.BROKEN_RULE, "assets: it adds or removes an asset that this token does not cover")


@lru_cache(maxsize=4)  # each new asset of a large product asks for the same value
def _assets_in(properties: bytes) -> Assets:
    listed = orjson.loads(properties).get("assets") or ()
    ports = {each[_END] for each in listed if each.get(_PORT)}
    return {each[_END]: each[_END] in ports for each in listed}


def _changed(before: Assets, now: Assets) -> list[str]:
    return [it for it in {**before, **now} if before.get(it) != now.get(it)]


def _set_entries(state: EntityState, asset: str, ports: Mapping[str, bool | None]) -> None:
    """Sets whether the asset is an output port of each product. None takes it out of that one."""
    before = state.value(asset, PRODUCTS).get(PRODUCTS, [])
    kept = [it for it in before if it[_END] not in ports or ports[it[_END]] == it.get(_PORT, False)]
    held = {it[_END] for it in kept}
    added = [{_END: it, _PORT: port} for it, port in ports.items() if port is not None and it not in held]
    if kept + added != before:
        value = {PRODUCTS: kept + added}
        try:
            put_checked(state, asset, PRODUCTS, canonical_json(value), Origin(), {}, is_default=True)
        except Refusal as refusal:  # it has grown too long
            proposal = derived_proposal(state, asset, PRODUCTS, value, {})
            note_refused(state, proposal, Origin(), refusal, "a data product")
