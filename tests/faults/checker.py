"""Compares what was sent with what the pipeline left behind. Nothing here uses the product.

Only two losses are excused: a record that an unclean election took out of Kafka, and a synchronous write
that a restore may have caught in the outbox. Either may be missing altogether, but not in part.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.calls import DONE, NO_EFFECT, UNKNOWN
from tests.faults.evidence import OURS, Stored, gather, packed, unpacked
from tests.faults.load import EDITS, KEY, LINEAGE, PROPERTIES, STATUS, property_key, table

LOST, DOUBLED, OUT_OF_ORDER, DRIFTED = "lost", "doubled", "out of order", "drifted"
REFUSED = "refused"


class Finding(NamedTuple):
    damage: str
    place: str
    subject: str


def check(site, load, calls=()):
    """Every finding, once the pipeline has caught up. There should be none."""
    return judge(gather(site, load.at_risk), load, calls)


def judge(evidence, load, calls):
    histories = _histories(evidence.changes, calls)
    logged = Counter(change.mark for history in histories.values() for change in history if change.mark)
    by_mark = {call.mark: call for call in calls}
    return [
        *_each_write_logged_once(load, by_mark, logged, evidence.dropped),
        *_each_call_took_effect_in_its_time(by_mark, histories),
        *_first_arrivals_in_commit_order(evidence.changes),
        *_applied_in_partition_order(load, histories, evidence.dropped),
        *_store_equals_a_replay(load, by_mark, histories, evidence),
        *_one_outcome_each(load, logged, evidence),
        *_each_bad_record_failed_once(load, evidence),
        *_each_job_stored(load, evidence),
        *_documents_match_the_store(evidence),
        *_edges_match_the_store(evidence),
        *_events_tell_the_changes(histories, evidence.events),
        *_events_first_arrive_in_order(evidence),
    ]


def _histories(changes, calls):
    """Each entity's changes by revision, without exact repeats, which are allowed."""
    deletes, logged = defaultdict(list), defaultdict(list)
    for call in calls:
        if call.kind == "DELETE":
            deletes[call.urn, call.aspect].append(call)
    for change in changes:
        logged[change.urn].append(change if change.facts is not None else _traced(change, deletes))
    return {
        urn: sorted({it[1:]: it for it in each}.values(), key=lambda it: it.revision)
        for urn, each in logged.items()
    }


def _traced(delete, calls):
    """A delete carries no mark, so it is given that of the last call for it that had been sent."""
    marks = [it.mark for it in calls[delete.urn, delete.aspect] if it.sent_at <= delete.revision]
    return delete._replace(mark=marks[-1] if marks else f"delete of {delete.urn}")


def _each_write_logged_once(load, calls, logged, dropped):
    for mark, sent in load.committed.items():
        if sent.is_good and mark not in logged and mark not in dropped:
            yield Finding(LOST, "change log", mark)
    for mark, call in calls.items():
        if call.outcome == DONE and mark not in logged and not call.at_risk:
            yield Finding(LOST, "change log", mark)
        elif call.outcome not in (DONE, NO_EFFECT, UNKNOWN):
            yield Finding(REFUSED, "API", f"{mark} {call.outcome}")
    for mark, count in logged.items():
        if count > 1:
            yield Finding(DOUBLED, "change log", mark)
        sent, call = load.committed.get(mark), calls.get(mark)
        if not ((sent and sent.is_good) or (call and call.outcome != NO_EFFECT)):
            yield Finding(DRIFTED, "aborted record" if mark in load.aborted else "change log", mark)


def _each_call_took_effect_in_its_time(calls, histories):
    """A revision is a time, so one outside its call shows a write that was put off, or made anew."""
    for history in histories.values():
        for change in history:
            if (call := calls.get(change.mark)) and not call.sent_at <= change.revision <= call.answered_at:
                yield Finding(OUT_OF_ORDER, "store", call.mark)


def _first_arrivals_in_commit_order(changes):
    """Once partitions are added, a repeat can land in another partition; one timely arrival is enough."""
    newest, timely = {}, defaultdict(set)
    for change in changes:
        if change.revision > newest.get((change.partition, change.urn), 0):
            newest[change.partition, change.urn] = change.revision
            timely[change.urn].add(change.revision)
    for mark in {it.mark or it.urn for it in changes if it.revision not in timely[it.urn]}:
        yield Finding(OUT_OF_ORDER, "change log", mark)


def _applied_in_partition_order(load, histories, dropped):
    """The offsets of dropped records are given out again, so they say nothing of order."""
    for history in histories.values():
        reached = {}
        for sent in filter(None, (load.committed.get(it.mark) for it in history if it.mark not in dropped)):
            if sent.offset < reached.get(sent.partition, 0):
                yield Finding(OUT_OF_ORDER, "store", sent.mark)
            reached[sent.partition] = sent.offset


def _steps(history, aspects):
    """Gives each change with the facts that it replaces, and keeps `aspects` up to date."""
    for change in history:
        before = aspects.get(change.aspect)
        yield change, before and before.facts
        if change.facts is not None:
            version = before.version + 1 if before else 1
            aspects[change.aspect] = Stored(version, change.facts, change.revision, change.actor)
        elif change.aspect == KEY:
            aspects.clear()
        else:
            aspects.pop(change.aspect, None)


def _store_equals_a_replay(load, calls, histories, evidence):
    """Applies the writes again in the order of their revisions. A lost update shows here."""
    replayed = {}
    for urn, history in histories.items():
        aspects = {}
        for change, before in _steps(history, aspects):
            sent = load.committed.get(change.mark) or calls.get(change.mark)
            if sent and (change.urn, change.facts) != (sent.urn, _after(before, sent)):
                yield Finding(DRIFTED, "logged value", change.mark)
        replayed |= {(urn, name): stored for name, stored in aspects.items()}
    for urn, aspect in replayed.keys() | evidence.aspects.keys():
        if (urn, aspect) not in evidence.aspects:
            yield Finding(LOST, "store", urn)
        elif evidence.aspects[urn, aspect] != replayed.get((urn, aspect)):
            yield Finding(DRIFTED, "store", urn)
    present = [urn for urn in evidence.entities if urn.startswith(OURS)]
    yield from _compare("store", {urn for urn, _ in replayed}, present)


def _after(facts, sent):
    if sent.kind == "DELETE":
        return None
    kept = unpacked(facts) if sent.kind == "PATCH" else {}
    if sent.aspect == LINEAGE:
        kept[table(sent.mark)] = "upstream"
    elif sent.aspect == STATUS:
        kept["removed"] = str(sent.kind == "soft delete")
    elif sent.aspect == EDITS:
        kept["description"] = sent.mark
    else:
        kept[property_key(sent.mark) if sent.kind == "PATCH" else "name"] = sent.mark
    return packed(kept)


def _one_outcome_each(load, logged, evidence):
    """A proposal applied twice running changes nothing, so only these counts show it."""
    unread = sum(load.committed[mark].is_good and mark not in logged for mark in evidence.dropped)
    due = {"applied": load.good - unread, "unchanged": 0, "failed": len(evidence.failure_rows)}
    for (outcome, expected), counted in zip(due.items(), evidence.outcomes, strict=True):
        if counted != expected:
            yield Finding(LOST if (counted or 0) < expected else DOUBLED, "outcomes", outcome)


def _each_bad_record_failed_once(load, evidence):
    """A dropped record may have failed first, and a later one may have its offset."""
    bad = defaultdict(list)
    for mark, it in load.committed.items():
        if not it.is_good:
            bad[load.topic, it.partition, it.offset].append(mark)
    rows = Counter(evidence.failure_rows)
    for source, marks in bad.items():
        kept = [mark for mark in marks if mark not in evidence.dropped]
        if kept and not rows[source]:
            yield Finding(LOST, "failure table", kept[0])
        if (kept or rows[source]) and source not in evidence.failure_messages:
            yield Finding(LOST, "failed topic", marks[-1])
        if rows[source] > len(marks):
            yield Finding(DOUBLED, "failure table", marks[-1])
    for place, found in (("failure table", rows.keys()), ("failed topic", evidence.failure_messages)):
        yield from (Finding(DRIFTED, place, str(source)) for source in found - bad.keys())


def _each_job_stored(load, evidence):
    stored = {urn[:-1].rpartition(",")[2] for urn in evidence.entities if urn.startswith("urn:li:dataJob:")}
    return (Finding(LOST, "store", job) for job in load.jobs - stored)


def _documents_match_the_store(evidence):
    def facts(urn, aspect):
        stored = evidence.aspects.get((urn, aspect))
        return unpacked(stored and stored.facts)

    yield from _compare("search", evidence.entities, [document["urn"] for document in evidence.documents])
    for document in evidence.documents:
        if (urn := document["urn"]).startswith(OURS):
            properties, indexed = facts(urn, PROPERTIES), document.get("customProperties", [])
            pairs = [
                (document["label"], properties.pop("name", urn.split(",")[1])),
                ([indexed] if isinstance(indexed, str) else sorted(indexed), packed(properties).split()),
                (document.get("editedDescription"), facts(urn, EDITS).get("description")),
                (document.get("removed") == "true", facts(urn, STATUS).get("removed") == "True"),
            ]
            if any(found != expected for found, expected in pairs):
                yield Finding(DRIFTED, "search", urn)


def _edges_match_the_store(evidence):
    expected = {
        f"{urn} <- {upstream}"
        for (urn, aspect), stored in evidence.aspects.items()
        if aspect == LINEAGE
        for upstream in unpacked(stored.facts)
    }
    return _compare("graph", expected, [f"{urn} <- {upstream}" for urn, upstream in evidence.edges])


def _events_tell_the_changes(histories, events):
    """An event may repeat, with its revision."""
    published = defaultdict(list)
    for event in events:
        published[event.urn].append(event)
    for urn in histories.keys() | published.keys():
        steps = _steps(histories.get(urn, ()), {})
        due = {(change.revision, what) for change, before in steps for what in _events_of(change, before)}
        found = {(event.revision, event.what) for event in published[urn]}
        for damage, each in ((LOST, due - found), (DRIFTED, found - due)):
            yield from (Finding(damage, "events", f"{urn} {revision} {what}") for revision, what in each)


def _events_of(change, before):
    if change.aspect == PROPERTIES:
        return
    old, new = unpacked(before), unpacked(change.facts)
    if change.aspect == LINEAGE:
        yield from (f"DownstreamOf REMOVE {upstream}" for upstream in old.keys() - new.keys())
        yield from (f"DownstreamOf ADD {upstream}" for upstream in new.keys() - old.keys())
    elif change.aspect == EDITS:
        yield f"DOCUMENTATION {'MODIFY' if old else 'ADD'} {change.mark}"
    elif change.aspect == KEY:
        yield "LIFECYCLE HARD_DELETE" if change.facts is None else "LIFECYCLE CREATE"
    elif (removed := new.get("removed") == "True") != (old.get("removed") == "True"):
        yield "LIFECYCLE SOFT_DELETE" if removed else "LIFECYCLE REINSTATE"


def _events_first_arrive_in_order(evidence):
    """Added partitions spread an entity's changes, and order holds among those of one partition."""
    sources = defaultdict(dict)
    for change in evidence.changes:
        if sources[change.urn].setdefault(change.revision, change.partition) != change.partition:
            sources[change.urn][change.revision] = None
    newest, seen = {}, set()
    for event in evidence.events:
        if event not in seen and (source := sources[event.urn].get(event.revision)) is not None:
            seen.add(event)
            stream = event.name, event.urn, source
            if event.revision < newest.get(stream, 0):
                yield Finding(OUT_OF_ORDER, "events", f"{event.urn} {event.revision} {event.what}")
            newest[stream] = max(event.revision, newest.get(stream, 0))


def _compare(place, expected, found):
    counts = Counter(found)
    yield from (Finding(LOST, place, subject) for subject in expected - counts.keys())
    yield from (Finding(DRIFTED, place, subject) for subject in counts.keys() - expected)
    yield from (Finding(DOUBLED, place, subject) for subject, count in counts.items() if count > 1)
