"""Finds events in what the catalogue recorded: schemas, edges, deletes and deprecations.

Their times are those at which the store took them. Versions are given oldest first, from the one that held
when the window began.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN, StoredAspect
from streams.model.queries.diagnosis import HOUR, Kind
from streams.model.text import shortened
from streams.model.urns.columns import by_column, column_id, entity_of, split_column
from streams.projections.diagnosis.evidence import Deletion, Event, HeldEdge, Window
from streams.projections.events.broken_columns import broken_columns
from streams.projections.events.column_types import type_change

Versions = Mapping[tuple[str, str], Sequence[StoredAspect]]

# An ingestion reports a change some time after it was made, and perhaps after its effects.
_REPORTING_DELAY = HOUR
_MOST_NAMES_COMPARED = 2_500
_LIKE_NAMES = 0.6


def is_one_ingestion(first: StoredAspect, later: StoredAspect) -> bool:
    if first.run_id == NO_RUN:
        return first.submission is not None and first.submission == later.submission
    # A recipe may give all its runs one id.
    return first.run_id == later.run_id and later.changed_at - first.changed_at < HOUR


def lacks_versions(versions: Sequence[StoredAspect], window: Window) -> bool:
    """Whether a value that held in the window is gone, through retention or a rollback."""
    is_cut = versions[0].version > 1 and versions[0].changed_at >= window.since
    return is_cut or any(it.rolled_back_by and it.changed_at >= window.since for it in versions)


def schema_events(urn: str, versions: Sequence[StoredAspect]) -> Iterator[Event]:
    values = [it.value() for it in versions]
    columns = [by_column(it.get("fields", ())) for it in values]
    # For each column, the last version that only put it back as it was.
    undone: dict[str, int] = {}
    for place, (before, after) in enumerate(pairwise(versions), start=1):
        old, new = columns[place - 1], columns[place]
        broken = broken_columns(values[place - 1], values[place])
        renames = _renames(old, new) if broken else {}
        for each in broken:
            name = column_id(each.field_path)
            if undone.get(name) == place:
                continue
            later = range(place + 1, len(versions))
            back = next((it for it in later if _is_like(old[name], columns[it].get(name))), None)
            if back is not None:
                undone[name] = back
                if new_name := renames.get(name):
                    undone[new_name] = back
                if is_one_ingestion(after, versions[back]):
                    continue
            kind, what = Kind.COLUMN_RETYPED, f"changed from {each.previous_type} to {each.type}"
            if name in renames:
                kind, what = Kind.COLUMN_RENAMED, f"was probably renamed to {renames[name]}"
            elif each.type is None:
                kind, what = Kind.COLUMN_DROPPED, "was dropped"
            yield Event(
                kind,
                urn,
                after.changed_at,
                f"Column {name} {shortened(what)}.{'' if back is None else ' That has been undone.'}",
                # It was made some time after an ingestion last saw the old schema.
                min(before.last_seen, after.changed_at),
                (name, renames[name]) if name in renames else (name,),
                is_over=back is not None,
            )


def _is_like(fields: list[Json], others: list[Json] | None) -> bool:
    return others is not None and type_change(fields, others) is None


def _renames(old: Mapping[str, list[Json]], new: Mapping[str, list[Json]]) -> dict[str, str]:
    """Pairs dropped columns with new ones of the same type that have a like name, or else the same place."""
    dropped = {name: place for place, name in enumerate(old) if name not in new}
    added = {place: name for place, name in enumerate(new) if name not in old}
    pairs = [(0.0, name, added[place]) for name, place in dropped.items() if place in added]
    if len(dropped) * len(added) <= _MOST_NAMES_COMPARED:
        scored = ((_likeness(name, other), name, other) for name in dropped for other in added.values())
        pairs += [it for it in scored if it[0] >= _LIKE_NAMES]
    renames: dict[str, str] = {}
    taken = set()
    for _, name, other in sorted(pairs, reverse=True):
        if name not in renames and other not in taken and _is_like(old[name], new[other]):
            renames[name] = other
            taken.add(other)
    return renames


def _likeness(name: str, other: str) -> float:
    return SequenceMatcher(None, name[-64:].lower(), other[-64:].lower()).ratio()


def edge_events(
    edges: Sequence[HeldEdge],
    versions: Versions,
    deletions: Iterable[Deletion],
    name_of: Callable[[str], str],
) -> Iterator[Event]:
    """Finds where two nodes came to be joined or ceased to be, whichever aspects said so.

    `versions` has those of the asserting aspects that have ever been replaced.
    """
    changed = {it[:2] for it in edges if it[3] is not None or (it[4] is not None and it[4:] in versions)}
    links: dict[tuple[str, str], list[HeldEdge]] = defaultdict(list)
    for edge in edges if changed else ():
        if edge[:2] in changed:
            links[edge[:2]].append(edge)
    erased = {(it.urn, it.since) for it in deletions if it.hard}
    for held in links.values():
        spans = _spans(held, versions)
        first = spans[0][0]
        if first[4] and not _is_first_ingestion(first, first[2], versions):
            yield _edge_event(Kind.EDGE_ADDED, first, first[2], spans[-1][1][3] is not None, name_of)
        for _, last in spans:
            if (end := last[3]) is None or (last[4], end) in erased:
                continue
            is_back = spans[-1][1][3] is None
            if last[4:] not in versions or not _is_first_ingestion(last, end, versions):
                yield _edge_event(Kind.EDGE_REMOVED, last, end, is_back, name_of)


def _spans(held: list[HeldEdge], versions: Versions) -> list[tuple[HeldEdge, HeldEdge]]:
    """Joins the intervals of one link. Gives the first and last edge of each stretch in which it held."""
    first, *rest = sorted(held, key=lambda it: it[2])
    spans = [(first, first)]
    for edge in rest:
        opening, last = spans[-1]
        if (end := last[3]) is None:
            break
        ended, began = _version_at(last, end, versions), _version_at(edge, edge[2], versions)
        if edge[2] > end and not (ended and began and is_one_ingestion(ended, began)):
            spans.append((edge, edge))
        elif edge[3] is None or edge[3] > end:
            spans[-1] = opening, edge
    return spans


def _kept(edge: HeldEdge, versions: Versions) -> Sequence[StoredAspect]:
    return versions.get((edge[4] or "", edge[5] or ""), ())


def _version_at(edge: HeldEdge, revision: int, versions: Versions) -> StoredAspect | None:
    return next((it for it in _kept(edge, versions) if it.revision == revision), None)


def _is_first_ingestion(edge: HeldEdge, revision: int, versions: Versions) -> bool:
    """Whether a change of the edge's aspect is only the catalogue's first news of it."""
    if not (kept := _kept(edge, versions)):
        return True
    if (version := _version_at(edge, revision, versions)) is None:
        created = kept[0].system_metadata.get("aspectCreated", {}).get("time", 0)
        return bool(revision // 1000 <= created)
    return kept[0].version == 1 and (version is kept[0] or is_one_ingestion(kept[0], version))


def _edge_event(
    kind: Kind, edge: HeldEdge, revision: int, is_over: bool, name_of: Callable[[str], str]
) -> Event:
    below, above = edge[:2]
    own, read = split_column(below), split_column(above)
    source = name_of(entity_of(above))
    message = f"Column {own[1]}" if own else "It"
    message += " began to depend on " if kind is Kind.EDGE_ADDED else " stopped depending on "
    message += f"{read[1]} of {source}." if read else f"{source}."
    message += " That has been undone." if is_over else ""
    time, columns = revision // 1000, tuple(it[1] for it in (own, read) if it)
    return Event(
        kind,
        entity_of(below),
        time,
        message,
        time - _REPORTING_DELAY,
        columns,
        entity_of(above),
        None,
        is_over,
    )


def deletion_events(deletions: Sequence[Deletion]) -> Iterator[Event]:
    # A hard delete ends the soft delete before it, and the two are one event.
    hard = {(it.urn, it.since): it for it in deletions if it.hard}
    successors = {it: hard[it.urn, it.until] for it in deletions if it.until and (it.urn, it.until) in hard}
    merged = set(successors.values())
    for first in deletions:
        if first not in merged:
            last = successors.get(first, first)
            time, is_over = first.since // 1000, last.until is not None
            message = f"It was {'hard' if last.hard else 'soft'}-deleted.{' It is back.' if is_over else ''}"
            yield Event(Kind.DELETED, first.urn, time, message, time - _REPORTING_DELAY, is_over=is_over)


def deprecation_events(urn: str, versions: Sequence[StoredAspect]) -> Iterator[Event]:
    """Gives the deprecation that holds now, dated by the first version of it."""
    standing = None
    for version in versions:
        standing = (standing or version) if version.value().get("deprecated") else None
    if standing:
        note = shortened(versions[-1].value().get("note", "").strip())
        yield Event(
            Kind.DEPRECATED, urn, standing.changed_at, f"It was deprecated{f': {note}' if note else '.'}"
        )
