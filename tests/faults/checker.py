"""Compares what was sent with what the pipeline left behind. Nothing here uses the product."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.evidence import gather
from tests.faults.load import LINEAGE, PROPERTIES, property_key, table

LOST, DOUBLED, OUT_OF_ORDER, DRIFTED = "lost", "doubled", "out of order", "drifted"


class Finding(NamedTuple):
    damage: str
    place: str
    subject: str


def check(site, load):
    """Every finding, once the pipeline has caught up. There should be none."""
    evidence = gather(site)
    histories = _histories(evidence.changes)
    return [
        *_each_proposal_logged_once(load, histories),
        *_first_arrivals_in_commit_order(evidence.changes),
        *_applied_in_partition_order(load, histories),
        *_store_equals_a_replay(load, histories, evidence.aspects),
        *_one_outcome_each(load, evidence),
        *_each_bad_record_failed_once(load, evidence),
        *_each_job_stored(load, evidence),
        *_documents_match_the_store(evidence),
        *_edges_match_the_store(evidence),
    ]


def _histories(changes):
    """Each entity's changes by revision, without exact repeats, which are allowed."""
    histories = defaultdict(dict)
    for change in changes:
        histories[change.urn].setdefault(change[2:], change)
    return {urn: sorted(each.values(), key=lambda it: it.revision) for urn, each in histories.items()}


def _each_proposal_logged_once(load, histories):
    logged = Counter(change.mark for history in histories.values() for change in history)
    good = {mark for mark, sent in load.committed.items() if sent.is_good}
    yield from (Finding(LOST, "change log", mark) for mark in good - logged.keys())
    yield from (Finding(DOUBLED, "change log", mark) for mark, count in logged.items() if count > 1)
    for mark in logged.keys() - good:
        yield Finding(DRIFTED, "aborted record" if mark in load.aborted else "change log", mark)


def _first_arrivals_in_commit_order(changes):
    """Once partitions are added, a repeat can land in another partition; one timely arrival is enough."""
    newest, timely = {}, set()
    for change in changes:
        if change.revision > newest.get((change.partition, change.urn), 0):
            newest[change.partition, change.urn] = change.revision
            timely.add((change.urn, change.revision))
    for mark in {change.mark for change in changes if (change.urn, change.revision) not in timely}:
        yield Finding(OUT_OF_ORDER, "change log", mark)


def _applied_in_partition_order(load, histories):
    for history in histories.values():
        reached = {}
        for sent in filter(None, (load.committed.get(change.mark) for change in history)):
            if sent.offset < reached.get(sent.partition, 0):
                yield Finding(OUT_OF_ORDER, "store", sent.mark)
            reached[sent.partition] = sent.offset


def _store_equals_a_replay(load, histories, aspects):
    """Applies the proposals again in the order of their revisions. A lost update shows here."""
    replayed = {}
    for urn, history in histories.items():
        for change in history:
            version, facts = replayed.get((urn, change.aspect), (0, frozenset()))
            if (sent := load.committed.get(change.mark)) and change.facts != _after(facts, sent):
                yield Finding(DRIFTED, "logged value", change.mark)
            replayed[urn, change.aspect] = version + 1, change.facts
    for urn, aspect in replayed.keys() | aspects.keys():
        if (urn, aspect) not in aspects:
            yield Finding(LOST, "store", urn)
        elif aspects[urn, aspect] != replayed.get((urn, aspect)):
            yield Finding(DRIFTED, "store", urn)


def _after(facts, sent):
    kept = dict(facts) if sent.kind == "PATCH" else {}
    if sent.aspect == LINEAGE:
        kept[table(sent.mark)] = "upstream"
    else:
        kept[property_key(sent.mark) if sent.kind == "PATCH" else "name"] = sent.mark
    return frozenset(kept.items())


def _one_outcome_each(load, evidence):
    """A proposal applied twice running changes nothing, so only these counts show it."""
    due = {"applied": load.good, "unchanged": 0, "failed": len(load.committed) - load.good}
    for (outcome, expected), counted in zip(due.items(), evidence.outcomes, strict=True):
        if counted != expected:
            yield Finding(LOST if (counted or 0) < expected else DOUBLED, "outcomes", outcome)


def _each_bad_record_failed_once(load, evidence):
    bad = {(it.partition, it.offset): mark for mark, it in load.committed.items() if not it.is_good}
    rows = Counter(evidence.failure_rows)
    for place, found in (("failure table", rows.keys()), ("failed topic", evidence.failure_messages)):
        yield from (Finding(LOST, place, bad[source]) for source in bad.keys() - found)
        yield from (Finding(DRIFTED, place, str(source)) for source in found - bad.keys())
    yield from (Finding(DOUBLED, "failure table", mark) for source, mark in bad.items() if rows[source] > 1)


def _each_job_stored(load, evidence):
    stored = {urn[:-1].rpartition(",")[2] for urn in evidence.entities if urn.startswith("urn:li:dataJob:")}
    return (Finding(LOST, "store", job) for job in load.jobs - stored)


def _documents_match_the_store(evidence):
    yield from _compare("search", evidence.entities, [document["urn"] for document in evidence.documents])
    for document in evidence.documents:
        if stored := evidence.aspects.get((document["urn"], PROPERTIES)):
            properties = dict(stored[1])
            name = properties.pop("name", document["urn"].split(",")[1])
            expected = name, {f"{key}={value}" for key, value in properties.items()}
            if (document["label"], _indexed_properties(document)) != expected:
                yield Finding(DRIFTED, "search", document["urn"])


def _indexed_properties(document):
    values = next((value for name, value in document.items() if name.endswith("_customProperties")), [])
    return {values} if isinstance(values, str) else set(values)


def _edges_match_the_store(evidence):
    expected = {
        f"{urn} <- {upstream}"
        for (urn, aspect), (_, facts) in evidence.aspects.items()
        if aspect == LINEAGE
        for upstream, _ in facts
    }
    return _compare("graph", expected, [f"{urn} <- {upstream}" for urn, upstream in evidence.edges])


def _compare(place, expected, found):
    counts = Counter(found)
    yield from (Finding(LOST, place, subject) for subject in expected - counts.keys())
    yield from (Finding(DRIFTED, place, subject) for subject in counts.keys() - expected)
    yield from (Finding(DOUBLED, place, subject) for subject, count in counts.items() if count > 1)
