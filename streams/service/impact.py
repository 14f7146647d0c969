"""What a change would break: everything downstream, with its owners."""

from collections.abc import Iterable, Sequence

import msgspec
import orjson

from streams.db.database import Tx
from streams.graph import hops
from streams.model.columns import column_name, entity_of, split_column
from streams.model.lineage import (
    MAX_DEPTH,
    MAX_REACHED,
    Affected,
    Direction,
    Impact,
    LineageQuery,
    Owner,
    Reached,
    View,
)
from streams.model.owners import ownership_type
from streams.model.records import Change
from streams.model.schema import Json
from streams.model.urn import column_urn
from streams.projections.column_changes import BrokenColumn, broken_columns
from streams.service.backend import Backend
from streams.service.lineage import aspect_of_each, walk_in
from streams.service.relationships import graph_snapshot

# These keep an event inside one Kafka message, and the events role moving.
_EVENT_COLUMNS = 200
_EVENT_NODES = 1000
_EVENT_BYTES = 900_000


def impact(backend: Backend, urn: str, depth: int = MAX_DEPTH, view: View = View()) -> Impact:  # noqa: B008
    """From an entity or a column. A column's impact is given by entity, each with the columns reached."""
    with graph_snapshot(backend) as tx:
        found = walk_in(backend, tx, LineageQuery(urn, Direction.DOWNSTREAM, depth, view, MAX_REACHED))
        return Impact(urn, _affected(tx, found.results), found.cut_off)


def schema_impact_events(backend: Backend, changes: Sequence[Change]) -> list[tuple[Change, Json]]:
    """One payload for each schema change that drops or retypes a column with downstream lineage."""
    breaking = [(change, columns) for change in changes if (columns := _broken_by(change))]
    if not breaking:
        return []
    limit = min(_EVENT_BYTES, backend.settings.max_message_bytes // 2)
    with graph_snapshot(backend) as tx:
        events = [(change, _event(backend, tx, change, columns)) for change, columns in breaking]
    return [(change, _fitted(event, limit)) for change, event in events if event is not None]


def _broken_by(change: Change) -> list[BrokenColumn]:
    if change.aspect != "schemaMetadata" or change.previous_json is None or change.json is None:
        return []
    return broken_columns(orjson.loads(change.previous_json), orjson.loads(change.json))


def _event(backend: Backend, tx: Tx, change: Change, columns: Sequence[BrokenColumn]) -> Json | None:
    # As of just before the change: the same ingestion may go on to remove the column's edges.
    view = View(as_of=change.time - 1)
    by_urn = {
        column_urn(change.urn, path): each
        for each in columns
        for path in (each.field_path, column_name(each.field_path))
    }
    urns = list(by_urn)
    read = sorted({step[0] for step in hops.hop(tx, urns, Direction.DOWNSTREAM, view)})
    walks = [
        walk_in(backend, tx, LineageQuery(urns[place], Direction.DOWNSTREAM, view=view, limit=_EVENT_NODES))
        for place in read[:_EVENT_COLUMNS]
    ]
    affected = _affected(
        tx, sorted((each for walk in walks for each in walk.results), key=lambda each: each.degree)
    )
    if not affected:
        return None
    return {
        "entityUrn": change.urn,
        "columns": [
            {
                "fieldPath": each.field_path,
                "change": each.change,
                "previousType": each.previous_type,
                "type": each.type,
            }
            for each in dict.fromkeys(by_urn[walk.start] for walk in walks if walk.results)
        ],
        "affected": msgspec.to_builtins(affected),
        "cutOff": len(read) > _EVENT_COLUMNS or any(walk.cut_off for walk in walks),
        "auditStamp": {"time": change.time, "actor": change.actor},
    }


def _fitted(event: Json, limit: int) -> Json:
    while len(orjson.dumps(event)) > limit and (event["affected"] or event["columns"]):
        longest = max(("affected", "columns"), key=lambda name: len(orjson.dumps(event[name])))
        event = event | {longest: event[longest][: len(event[longest]) // 2], "cutOff": True}
    return event


def _affected(tx: Tx, results: Iterable[Reached]) -> list[Affected]:
    """The results must be in order of degree."""
    entities: dict[str, Affected] = {}
    for reached in results:
        if reached.is_query:
            continue
        urn = entity_of(reached.urn)
        columns = entities.setdefault(urn, Affected(urn, reached.degree, [], [])).columns
        if (column := split_column(reached.urn)) and column[1] not in columns:
            columns.append(column[1])
    for urn, ownership in aspect_of_each(tx, entities, "ownership").items():
        owners = (Owner(each["owner"], ownership_type(each)) for each in ownership["owners"])
        entities[urn].owners.extend(dict.fromkeys(owners))
    return list(entities.values())
