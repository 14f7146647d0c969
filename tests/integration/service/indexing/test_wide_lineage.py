"""A small aspect can state very many edges. No role may hold them all at once."""

import tracemalloc

from streams import liveness
from streams.model.urns.urn import column_urn
from streams.projections.graph.aspect_edges import PAGE_BYTES
from streams.service.indexing.verify_edges import is_current
from streams.service.lineage.impact import schema_impact_events
from streams.service.pipeline.roles import ROLES
from tests.support.aspects import column, schema
from tests.support.kafka import read_changes
from tests.support.lineage import UP, column_entry, column_lineage, degrees, erase, moment, store, tables
from tests.support.stack import drain, next_fetch, relay_all

WIDTH = 100
EDGES_BYTES = 42_000_000  # their texts alone
MAX_BYTES = 24 * 1024 * 1024


def name(number):
    return str(number).rjust(2000, "c")


def lineage(source, table, first=0):
    upstreams = [(source, name(n)) for n in range(first, first + WIDTH)]
    return column_lineage(column_entry(upstreams, [(table, name(n)) for n in range(WIDTH)]))


def within_bound(work, max_bytes=MAX_BYTES):
    tracemalloc.start()
    try:
        result = work()
        assert tracemalloc.get_traced_memory()[1] < max_bytes
    finally:
        tracemalloc.stop()
    return result


def follow(backend, role):
    """Handles a fetch, and counts the signs of progress, without which a worker is no longer live."""
    relay_all(backend)
    fetch, handler, signs = next_fetch(backend, role), ROLES[role].handler(), []
    with liveness.on_progress(lambda: signs.append(1)):
        within_bound(lambda: handler.handle(backend, fetch))
    return len(signs)


def test_edges_are_added_changed_checked_followed_and_ended_in_bounded_memory(new_backend):
    backend, (source, table) = new_backend(), tables("st")

    def read_by_a_column(**view):
        return set(degrees(backend, column_urn(table, name(7)), UP, **view))

    def columns(first):
        return {column_urn(source, name(n)) for n in range(first, first + WIDTH)}

    store(backend, (table, "upstreamLineage", lineage(source, table)))
    assert follow(backend, "graph") > EDGES_BYTES // PAGE_BYTES
    at_first = moment(backend)
    store(backend, (table, "upstreamLineage", lineage(source, table, first=1)))
    assert not within_bound(lambda: is_current(backend, [table]))
    follow(backend, "graph")
    assert within_bound(lambda: is_current(backend, [table]))
    assert (read_by_a_column(as_of=at_first), read_by_a_column()) == (columns(0), columns(1))
    with backend.storage.unit_of_work() as work:
        assert work.scalar("select count(*) from past_edge") == WIDTH + 1  # the table reads each column too

    store(backend, (source, "schemaMetadata", schema(*(column(name(n)) for n in range(WIDTH)))))
    moment(backend)
    store(backend, (source, "schemaMetadata", schema()))
    relay_all(backend)
    dropped = read_changes(backend, source)[-1:]
    [(_, impact)] = within_bound(lambda: schema_impact_events(backend, dropped), MAX_BYTES * 2 // 3)
    assert (len(impact["columns"]), [it["urn"] for it in impact["affected"]]) == (WIDTH - 1, [table])

    store(backend, erase(table))
    follow(backend, "graph")
    with backend.storage.unit_of_work() as work:
        assert work.scalar("select count(*) from edge") == 0


def test_the_events_role_publishes_every_edge_in_bounded_memory(new_backend):
    backend, (source, table) = new_backend(), tables("st")
    topic = backend.admin.describe([backend.topics.events])[backend.topics.events]

    def published():
        return sum(backend.admin.end_offsets(topic.partitions()).values())

    store(backend, (table, "status", {"removed": False}))
    drain(backend, "events")
    before = published()
    store(backend, (table, "upstreamLineage", lineage(source, table)))
    store(backend, (table, "upstreamLineage", lineage(source, table, first=1)))
    assert follow(backend, "events") > EDGES_BYTES // backend.settings.max_message_bytes
    assert published() - before == (WIDTH + 2) * (WIDTH + 1)
