"""Points the load and the checker at a namespace, and looks at its workers from outside."""

import json
from contextlib import closing, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from streams.errors import Unavailable
from streams.service.pipeline.progress import partition_lags
from streams.service.pipeline.roles import ROLES
from tests.faults.evidence import Site
from tests.faults.load import Load, proposal_schema
from tests.support.stack import eventually


def site_of(backend):
    settings, topics = backend.settings, backend.topics
    return Site(
        kafka={"bootstrap.servers": settings.kafka_bootstrap},
        database=settings.database_url.get_secret_value(),
        index_url=f"{settings.search_url}/{settings.search_index}",
        proposals_topic=topics.proposals,
        changes_topic=topics.changes,
        failed_topic=topics.failed_proposals,
        events_topic=topics.events,
    )


def register_edition(backend, edition=0):
    return backend.registry.register("load-value", json.dumps(proposal_schema(edition)))


def open_load(backend, *, seed=1, entities=40, crossing=True):
    kafka, topic, schema_id = site_of(backend).kafka, backend.topics.proposals, register_edition(backend)
    return closing(Load(kafka, topic, schema_id, seed=seed, entities=entities, crossing=crossing))


def lag_of(backend, role):
    return sum(it.lag for it in partition_lags(backend, ROLES[role]))


def reports(backend):
    """What each live worker says of itself, by pid. Nothing, until the database is up and migrated."""
    with suppress(Unavailable):
        return {it.pid: it for it in backend.storage.run(lambda work: work.workers.live(8))}
    return {}


def wait_until_consuming(backend, *processes):
    def consuming():
        seen = reports(backend)
        for process in processes:
            assert process.poll() is None, process.log.read_text()[-3000:]
        return all((it := seen.get(each.pid)) and it.partitions and not it.problem for each in processes)

    eventually(consuming, "workers to be given partitions", 240)


def probe(backend, process, path):
    port = eventually(lambda: reports(backend).get(process.pid), "a worker's report").health_port
    return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=60)


def metric(backend, process, name, **labels):
    """The sum of the samples that have these labels, or None if there are none."""
    families = text_string_to_metric_families(probe(backend, process, "/metrics").text)
    samples = [it for family in families for it in family.samples if it.name == name]
    values = [it.value for it in samples if labels.items() <= it.labels.items()]
    return sum(values) if values else None


def logged(process, text=""):
    """The entries whose message holds the text. Fails if any whole line is not JSON."""
    entries = map(json.loads, process.log.read_text().split("\n")[:-1])
    return [entry for entry in entries if text in entry["message"]]
