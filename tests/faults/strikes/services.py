"""A whole service is killed, runs out of disk, or misbehaves."""

import time
from contextlib import suppress
from functools import partial

import httpx

from streams.local.processes.process import wait_until_ready
from tests.faults.rig import register_edition
from tests.faults.servers import DATABASE
from tests.faults.strikes import OUTAGE_SECONDS, TIMEOUT_SECONDS, brokers
from tests.support.databases import ERRORS, outside_client
from tests.support.stack import eventually

_FULL_SECONDS = 5


def kill(service, run):
    def restart():
        time.sleep(OUTAGE_SECONDS)
        _start(run, service)

    def strike():
        _kill(run, service)
        run.heal(service, restart)

    return not run.is_healing(service) and strike


def _kill(run, service):
    for server in run.servers.named(service):
        server.kill()


def _start(run, service):
    for server in run.servers.named(service):
        server.launch()
    wait_until_ready(run.servers.named(service))
    if service == "Kafka":
        brokers.wait_until_in_sync(run)


def fill_disk(service, run):
    """It stays full until the service has met that, and then some more."""
    disk = run.servers.disks[service]

    def complaints():
        return sum(it.output().count("No space left on device") for it in run.servers.named(service))

    def is_met(before):
        time.sleep(0.2)
        return complaints() > before or not all(it.running for it in run.servers.named(service))

    def recover(before):
        try:
            eventually(partial(is_met, before), f"{service} to meet its full disk", TIMEOUT_SECONDS)
            time.sleep(_FULL_SECONDS)
        finally:
            disk.enlarge()
        if service == DATABASE:
            eventually(partial(_revive_database, run), "the database to recover", TIMEOUT_SECONDS)
        else:  # a broker gives up its folder for good, and the engine can keep a failed shard locked
            _kill(run, service)
            _start(run, service)

    def strike():
        before = complaints()
        disk.fill()
        run.heal(service, partial(recover, before))

    return not run.is_healing(service) and strike


def _revive_database(run):
    """It exits if it cannot write its log, or on MySQL finish a rollback, and otherwise goes on."""
    database = run.servers.database
    time.sleep(1)
    if "mysqld got signal" in database.output():  # it still lets clients in while it writes its backtrace
        database.kill()
    if not database.running:
        database.start()
    with suppress(*ERRORS), outside_client(database.url):
        return True
    return False


def cut_registry(run):
    """Producers move to a schema that no worker has seen, so the writers must ask."""
    if run.is_healing(run.registry):
        return None
    schema_id = register_edition(run.backend, run.load.schema_id)

    def strike():
        run.load.schema_id = schema_id
        _misbehave(run, run.registry, run.registry, "down", "dropped")

    return strike


def reject_bulk_items(run):
    strike = partial(_misbehave, run, "OpenSearch", run.search, "rejecting", "rejected")
    return not run.is_healing("OpenSearch") and strike


def _misbehave(run, subject, proxy, switch, counter):
    """It lasts until a worker has met it."""
    before = getattr(proxy, counter)

    def recover():
        eventually(lambda: getattr(proxy, counter) > before, f"a request to be {counter}", TIMEOUT_SECONDS)
        time.sleep(OUTAGE_SECONDS)
        setattr(proxy, switch, False)

    setattr(proxy, switch, True)
    run.load.send(100)
    run.heal(subject, recover)


def delete_index(run):
    engine = run.servers.search
    if run.is_healing("OpenSearch"):
        return None
    serving = httpx.get(f"{engine.url}/_alias/{run.backend.settings.search_index}", timeout=60)
    if not serving.is_success:
        run.top_up()  # the last deletion is mended by the next write
        return None
    return lambda: httpx.delete(f"{engine.url}/{next(iter(serving.json()))}", timeout=60).raise_for_status()


def add_partitions(run):
    if run.is_healing("Kafka"):
        return None
    admin, topics = run.backend.admin, run.backend.topics
    known = admin.describe([topics.proposals, topics.changes])

    def strike():
        for topic in known.values():
            admin.grow(topic.name, topic.partition_count + 1)

    return strike
