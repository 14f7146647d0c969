"""Puts events in order, and folds beneath each the ones that follow from it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product

from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type
from streams.model.queries.diagnosis import Finding, Kind
from streams.model.queries.lineage import Owner
from streams.projections.diagnosis.evidence import Event, Window
from streams.projections.diagnosis.upstreams import Flow, Upstreams

_OF_COLUMNS = {Kind.COLUMN_RENAMED, Kind.COLUMN_DROPPED, Kind.COLUMN_RETYPED}
_OF_EDGES = {Kind.EDGE_ADDED, Kind.EDGE_REMOVED}
_CHANGES = {*_OF_COLUMNS, *_OF_EDGES, Kind.DELETED, Kind.DEPRECATED}
_RANK = {kind: rank for rank, kind in enumerate(Kind)}


def findings_of(
    events: Iterable[Event], upstreams: Upstreams, ownership: Mapping[str, Json], window: Window
) -> list[Finding]:
    """`ownership` has that aspect of the events' entities and their siblings."""
    if not (events := _once_for_each_group(events, upstreams)):
        return []
    head = upstreams.head
    groups = {head(it.entity) for it in events}
    flow = Flow(upstreams, groups)
    downstream = cache(flow.downstream)

    def place(event: Event) -> tuple[object, ...]:
        distance = flow.distance[head(event.entity)]
        return _is_older(event, window), -distance, event.time, _RANK[event.kind], event.entity, event.message

    def likely_first(event: Event) -> tuple[object, ...]:
        return _is_older(event, window), not _can_be_cause(event), place(event)

    def causes_first(event: Event) -> tuple[object, ...]:
        # One ingestion reports a change and its effects, in any order.
        key = place(event)
        return key[:2], event.kind not in _OF_COLUMNS, event.kind not in _CHANGES, key[2:]

    def finding(event: Event, consequences: Sequence[Event] = ()) -> Finding:
        listed = (
            it for urn in upstreams.group(event.entity) for it in ownership.get(urn, {}).get("owners", ())
        )
        return Finding(
            kind=event.kind,
            time=event.time,
            message=event.message,
            entity=event.entity,
            path=upstreams.path(event.entity),
            owners=list(dict.fromkeys(Owner(it["owner"], ownership_type(it)) for it in listed)),
            column=event.columns[0] if event.columns else None,
            related=event.related,
            certainty=event.certainty,
            is_over=event.is_over,
            is_older=_is_older(event, window),
            consequences=list(map(finding, consequences)),
        )

    roots: list[tuple[Event, list[Event]]] = []
    # The roots that can be causes, by each group that they feed, with each of their columns and with none.
    feeding: dict[tuple[str, str | None], list[tuple[Event, list[Event]]]] = defaultdict(list)
    for event in sorted(events, key=causes_first):
        group, columns = head(event.entity), [it.lower() for it in event.columns]
        keys = columns if event.kind in _OF_COLUMNS else [*columns, None]
        candidates = (root for key in keys for root in feeding[group, key])
        if cause := next((it for it in candidates if _follows(event, it[0], upstreams, window)), None):
            cause[1].append(event)
            continue
        roots.append((event, []))
        if _can_be_cause(event):
            for key in product(groups & downstream(group), [*columns, None]):
                feeding[key].append(roots[-1])
    return [finding(*each) for each in sorted(roots, key=lambda it: likely_first(it[0]))]


def _once_for_each_group(events: Iterable[Event], upstreams: Upstreams) -> list[Event]:
    """Leaves out what a sibling has shown already, and the edges between siblings."""
    head, kept = upstreams.head, []
    shown_by: dict[tuple[object, ...], str] = {}
    for event in sorted(events, key=lambda it: (_RANK[it.kind], it.time, it.entity)):
        group, related = head(event.entity), event.related and head(event.related)
        if event.kind in _OF_EDGES and related == group:
            continue
        kind = Kind.COLUMN_DROPPED if event.kind is Kind.COLUMN_RENAMED else event.kind
        columns = event.columns[:1] if event.kind in _OF_COLUMNS else event.columns
        key = group, kind, related, event.is_over, *map(str.lower, columns)
        if shown_by.setdefault(key, event.entity) == event.entity:
            kept.append(event)
    return kept


def _is_older(event: Event, window: Window) -> bool:
    return event.time < window.since and not event.is_over


def _can_be_cause(event: Event) -> bool:
    return not (event.is_over or event.is_unread or event.kind is Kind.DEPRECATED)


def _follows(event: Event, cause: Event, upstreams: Upstreams, window: Window) -> bool:
    """Whether an event can be the effect of one that is upstream of it, or on the same entity."""
    if _is_older(event, window) != _is_older(cause, window) or event.time < (cause.not_before or cause.time):
        return False
    if event.kind not in _CHANGES:
        # Two failures of one kind on one entity are not cause and effect.
        return event.kind is not cause.kind or upstreams.head(event.entity) != upstreams.head(cause.entity)
    if event.kind in _OF_EDGES and cause.kind is Kind.DELETED:
        return event.related in upstreams.group(cause.entity)
    is_same_column = cause.kind in _OF_COLUMNS and _share_a_column(event, cause)
    return is_same_column and (event.kind in _OF_EDGES or event.entity != cause.entity)


def _share_a_column(event: Event, other: Event) -> bool:
    return not set(map(str.lower, event.columns)).isdisjoint(map(str.lower, other.columns))
