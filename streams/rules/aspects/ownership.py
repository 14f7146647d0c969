"""Derives `ownerTypes`, which lists the owners under each ownership type, from `owners`."""

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.rules.proposals.draft import Draft


def index_owner_types(draft: Draft) -> Json | None:
    owners_by_type: dict[str, set[str]] = {}
    for owner in draft.value["owners"]:
        # DataHub escapes the dot because the key becomes a field name in its index.
        owners_by_type.setdefault(ownership_type_urn(owner).replace(".", "%2E"), set()).add(owner["owner"])
    owner_types = {type_urn: sorted(owners) for type_urn, owners in owners_by_type.items()}
    if owner_types == draft.value.get("ownerTypes", {}):
        return None
    return draft.value | {"ownerTypes": owner_types}
