"""Small lineage for tests."""

import time

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.lineage import Direction, LineageQuery, View
from streams.model.urns.urn import column_urn, entity_type_of
from streams.service.lineage import walks
from streams.service.write.proposals import write
from tests.support.samples import dataset, unique
from tests.support.stack import drain

UP, DOWN = Direction.UPSTREAM, Direction.DOWNSTREAM


def tables(names, platform="hive"):
    """A URN that no other test uses for each letter. They sort in the order of the letters."""
    prefix = unique()
    return [dataset(f"{prefix}.{name}", platform) for name in names]


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{unique()},prod),{name})"


def job_io(inputs, outputs, **more):
    return {"inputDatasets": inputs, "outputDatasets": outputs, **more}


def column_entry(upstreams, downstreams, **more):
    """Each column is a pair of an entity and a field path."""
    return {
        "upstreamType": "FIELD_SET",
        "upstreams": [column_urn(*each) for each in upstreams],
        "downstreamType": "FIELD",
        "downstreams": [column_urn(*each) for each in downstreams],
        **more,
    }


def column_lineage(*entries):
    return {"upstreams": [], "fineGrainedLineages": list(entries)}


def erase(urn):
    return propose(urn, f"{entity_type_of(urn)}Key", None, ChangeType.DELETE)


def store(backend, *changes):
    """Each is a proposal, or the arguments of `propose`."""
    return write(backend, [propose(*each) if isinstance(each, tuple) else each for each in changes], Origin())


def index(backend, *changes):
    """Stores them, and lets the graph role read them."""
    outcomes = store(backend, *changes)
    drain(backend, "graph")
    return outcomes


def degrees(backend, urn, direction=DOWN, **view):
    found = walks.walk(backend, LineageQuery(urn, direction, view=View(**view)))
    return {each.urn: each.degree for each in found.results}


def moment(backend):
    """A time in ms that is after every change so far, and before every later one."""
    with backend.storage.unit_of_work() as work:
        time.sleep(0.003)
        last = work.scalar("select coalesce(max(revision), 0) from entity")
        now = max(work.clock(), last) // 1000
        while work.clock() // 1000 <= now:
            time.sleep(0.001)
    return now
