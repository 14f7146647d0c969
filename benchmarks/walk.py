"""A large downstream walk with paths, against a plain recursive query for the URNs alone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.rig import Rig, RunDoesNotCount
from streams.model.queries.lineage import Direction, LineageQuery
from streams.service.lineage.walks import walk

NODES = 50_000
EDGES = 1_000_000

_URN = "urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.part_%s.table_%s,PROD)"
_START = _URN % (0, 0)
# Ten separate graphs. In each, every node has two upstreams among the nodes before it.
_PLAIN_EDGES = f"""
    create table plain_edge as
    select part * {NODES} + node as number, format('{_URN}', part, (node - 1) / fan) as upstream,
           format('{_URN}', part, node) as downstream
    from generate_series(0, {EDGES // NODES // 2 - 1}) part, generate_series(1, {NODES}) node,
         unnest(array[3, 5]) fan;
    create index on plain_edge (upstream);
    insert into asserter overriding system value select distinct number, downstream, '{{}}' from plain_edge;
    insert into edge (asserter_id, since, flow, source, destination, name, aspect)
    select number, 1, 1, downstream, upstream, 'DownstreamOf', 'upstreamLineage' from plain_edge;
"""
_PLAIN_WALK = """
    with recursive reached (urn) as (
        select %s::text union select downstream from reached join plain_edge on upstream = urn
    ) select urn from reached
"""


@contextmanager
def large_graph(rig: Rig) -> Iterator[Any]:
    with rig.stack() as stack:
        with stack.backend.storage.database.transaction() as tx:
            tx.execute(_PLAIN_EDGES)
            tx.execute("analyze")
        rig.settle(stack.backend)
        walk_seconds(stack.backend)
        yield stack.backend


def walk_seconds(backend: Any) -> tuple[float, float]:
    """Ours, and the plain query's."""
    started = time.perf_counter()
    ours = walk(backend, LineageQuery(_START, Direction.DOWNSTREAM, limit=NODES + 1)).results
    between = time.perf_counter()
    with backend.storage.database.transaction() as tx:
        plain = tx.execute(_PLAIN_WALK, [_START]).fetchall()
    ended = time.perf_counter()
    if len(ours) != NODES or {it.urn for it in ours} | {_START} != {urn for (urn,) in plain}:
        raise RunDoesNotCount("the two walks reached different nodes")
    return between - started, ended - between
