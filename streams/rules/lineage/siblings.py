"""A dbt node and the warehouse table that it stands for are siblings, with the dbt node as primary."""

from streams.errors import Refusal
from streams.model.identity import identify
from streams.model.records import propose
from streams.model.schema import Json
from streams.rules.draft import Draft
from streams.rules.lineage.merge import same_run

_DATASET = "urn:li:dataset:"
_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def pair_dbt_siblings(draft: Draft) -> None:
    """For a table with exactly one dbt upstream, and a dbt source whose only upstream is a table."""
    other = _table_of_source(draft) if draft.urn.startswith(_DBT_DATASET) else _model_of_table(draft)
    if other is None or other in _current(draft, draft.urn, "siblings").get("siblings", ()):
        return
    # A late mention must not bring a deleted entity back, and a URN may be fit to mention but not to store.
    if not _can_be_stored(draft, other) or _is_erased(draft, other):
        return
    for urn, sibling in ((draft.urn, other), (other, draft.urn)):
        siblings = _current(draft, urn, "siblings") or {
            "siblings": [],
            "primary": urn.startswith(_DBT_DATASET),
        }
        if sibling not in siblings["siblings"]:
            value = siblings | {"siblings": [*siblings["siblings"], sibling]}
            draft.follow_with(propose(urn, "siblings", value, system_metadata=same_run(draft)))


def _model_of_table(draft: Draft) -> str | None:
    if draft.aspect != "upstreamLineage" or not draft.urn.startswith(_DATASET):
        return None
    models = {
        each["dataset"] for each in draft.value["upstreams"] if each["dataset"].startswith(_DBT_DATASET)
    }
    return models.pop() if len(models) == 1 else None


def _table_of_source(draft: Draft) -> str | None:
    if "source" not in map(str.lower, _current(draft, draft.urn, "subTypes").get("typeNames", ())):
        return None
    upstreams = {
        each["dataset"] for each in _current(draft, draft.urn, "upstreamLineage").get("upstreams", ())
    }
    table = upstreams.pop() if len(upstreams) == 1 else None
    return None if table is None or table.startswith(_DBT_DATASET) else table


def _current(draft: Draft, urn: str, aspect: str) -> Json:
    if (urn, aspect) == (draft.urn, draft.aspect):
        return draft.value
    stored = draft.catalogue.aspect(urn, aspect)
    return stored.value() if stored else {}


def _is_erased(draft: Draft, urn: str) -> bool:
    draft.catalogue.require_locks([urn])
    entity = draft.catalogue.ledger.entities[urn]
    return entity.revision > 0 and not entity.present


def _can_be_stored(draft: Draft, urn: str) -> bool:
    try:
        identify(draft.catalogue.model, urn)
    except Refusal:
        return False
    return True
