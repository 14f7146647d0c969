"""Impact analysis: everything downstream that a change might break, with its owners."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import msgspec
import orjson

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type
from streams.model.pipeline.records import Change
from streams.model.queries.lineage import (
    MAX_DEPTH,
    Affected,
    Direction,
    Impact,
    LineageQuery,
    Owner,
    Reached,
    View,
    Walk,
)
from streams.model.urns.columns import by_column, column_id, entity_of, spellings, split_column
from streams.model.urns.urn import COLUMN_PREFIX, column_urn
from streams.projections.events.broken_columns import broken_columns
from streams.projections.lineage.impact import ColumnImpact, Downstream, table_impact
from streams.projections.lineage.walks import Hop, Step
from streams.service.backend import Backend
from streams.service.lineage.walks import aspect_of_each, other_name_steps, steps_from, walk_in
from streams.storage.ports.unit_of_work import UnitOfWork

# These keep an event inside one Kafka message, and the events role moving.
_EVENT_NODES = 20_000
_EVENT_BYTES = 900_000
_EVENT_STEPS = 300_000
_NODES_A_QUERY = 32


def impact(backend: Backend, urn: str, depth: int = MAX_DEPTH, view: View = View()) -> Impact:  # noqa: B008
    """Lists the entities downstream of an entity or a column, each with the columns reached."""
    with backend.storage.graph_snapshot() as work:
        found = _walk(work, LineageQuery(urn, Direction.DOWNSTREAM, depth, view))
        return Impact(urn, affected_by(work, found.results), found.cut_off, found.narrowed)


def impact_walk(backend: Backend, query: LineageQuery) -> Walk:
    """Gives the nodes that `impact` is drawn from, with their paths."""
    with backend.storage.graph_snapshot() as work:
        return _walk(work, query)


def schema_impact_events(backend: Backend, changes: Sequence[Change]) -> list[tuple[Change, Json]]:
    """Makes a payload for each schema change that drops or retypes a column that may be read."""
    limit = min(_EVENT_BYTES, backend.settings.max_message_bytes // 2)
    events = [(change, _event(backend, change)) for change in changes if change.aspect == "schemaMetadata"]
    return [(change, _fitted(event, limit)) for change, event in events if event is not None]


def _walk(work: UnitOfWork, query: LineageQuery) -> Walk:
    downstream = downstream_hops(work, query.view)
    if query.urn.startswith(COLUMN_PREFIX):
        return walk_in(work, query, ColumnImpact(downstream, query.view.include_soft_deleted).walk)
    return walk_in(work, query, partial(table_impact, downstream=downstream))


def downstream_hops(work: UnitOfWork, view: View) -> Downstream:
    return Downstream(
        lineage=partial(steps_from, work, Direction.DOWNSTREAM, view),
        other_uses=partial(work.lineage.other_uses, view=view),
        reading_columns=partial(work.lineage.column_readers, view=view, by_entity=False),
        reading_entities=partial(work.lineage.column_readers, view=view, by_entity=True),
        column_outputs=partial(work.lineage.column_outputs, view=view),
        read_columns=partial(work.lineage.read_columns, view=view),
        other_names=partial(other_name_steps, work),
    )


class _StepBudget:
    """Bounds the memory of a walk from many columns, whose edges can be far more than their ends."""

    def __init__(self) -> None:
        self.ran_out = False
        self._left = _EVENT_STEPS
        self._texts: dict[str, str] = {}

    def steps(self, hop: Hop, urns: Sequence[str]) -> Iterator[Step]:
        """Takes the steps from a few nodes at a time, and keeps one copy of each URN."""
        shared = self._texts.setdefault
        for start in range(0, len(urns), _NODES_A_QUERY):
            if self._left < 0:
                self.ran_out = True
                return
            for index, urn, via, deleted, via_deleted in hop(urns[start : start + _NODES_A_QUERY]):
                self._left -= 1
                yield start + index, shared(urn, urn), via and shared(via, via), deleted, via_deleted


def _event(backend: Backend, change: Change) -> Json | None:
    if change.previous_json is None or change.json is None:
        return None
    before = orjson.loads(change.previous_json)
    if not (broken := broken_columns(before, orjson.loads(change.json))):
        return None
    columns = by_column(before["fields"])
    by_urn = {
        column_urn(change.urn, name): each for each in broken for name in spellings(each.field_path, columns)
    }
    # As of just before the change: the same ingestion may go on to remove the column's edges.
    view = View(as_of=change.time - 1)
    with backend.storage.graph_snapshot() as work:
        budget = _StepBudget()
        graph = ColumnImpact(
            Downstream._make(partial(budget.steps, hop) for hop in downstream_hops(work, view))
        )
        if not (read := graph.with_readers(list(by_urn))):
            return None
        query = LineageQuery(
            read[0], Direction.DOWNSTREAM, view=view, limit=_EVENT_NODES, also=tuple(read[1:])
        )
        found = graph.walk(query)
        affected = affected_by(work, found.results)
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
            for each in dict.fromkeys(map(by_urn.__getitem__, read))
        ],
        "affected": msgspec.to_builtins(affected),
        "cutOff": found.cut_off is not None or budget.ran_out,
        "auditStamp": {"time": change.time, "actor": change.actor},
    }


def _fitted(event: Json, limit: int) -> Json:
    while len(orjson.dumps(event)) > limit and (event["affected"] or event["columns"]):
        longest = max(("affected", "columns"), key=lambda name: len(orjson.dumps(event[name])))
        event = event | {longest: event[longest][: len(event[longest]) // 2], "cutOff": True}
    return event


def affected_by(work: UnitOfWork, results: Iterable[Reached]) -> list[Affected]:
    """Groups a walk's nodes by entity: the certain ones first, and the nearest first among each."""
    nodes: dict[str, list[Reached]] = {}
    for reached in sorted(results, key=lambda each: each.possible):
        if not reached.is_query:
            nodes.setdefault(entity_of(reached.urn), []).append(reached)
    owners = owners_of(work, nodes)
    return [
        Affected(
            urn,
            found[0].degree,
            owners.get(urn, []),
            _columns([each for each in found if each.possible == found[0].possible]),
            found[0].certainty,
        )
        for urn, found in nodes.items()
    ]


def owners_of(work: UnitOfWork, urns: Iterable[str]) -> dict[str, list[Owner]]:
    return {
        urn: list(dict.fromkeys(Owner(it["owner"], ownership_type(it)) for it in ownership.get("owners", ())))
        for urn, ownership in aspect_of_each(work, urns, "ownership").items()
    }


def _columns(nodes: Sequence[Reached]) -> list[str]:
    """Lists the columns reached, or none if the whole entity was, since any may then be affected."""
    columns = [split_column(each.urn) for each in nodes]
    return [column_id(each[1]) for each in columns if each] if all(columns) else []
