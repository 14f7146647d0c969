"""Makes what is missing of the tables, topics, schemas, built-in entities and index, and upgrades data."""

import time

from streams.model.pipeline.records import Origin
from streams.rules.builtins.entities import builtin_proposals
from streams.service.admin.upgrades import run_upgrades
from streams.service.backend import Backend
from streams.service.pipeline.following_datahub import check_following
from streams.service.write.proposals import write

_TIMESERIES_RETENTION_MS = 90 * 24 * 3600 * 1000
# Kafka counts a batch's own framing against a topic's limit.
_BATCH_FRAMING_BYTES = 16 * 1024


def set_up(backend: Backend, search: bool = True) -> None:
    """Does all of the set-up. It is safe to repeat, and to run in many processes at once."""
    check_following(backend)
    backend.storage.migrate()
    create_topics(backend)
    _note_topics(backend)
    backend.schemas.register_all()
    write(backend, builtin_proposals(backend.model), Origin())
    run_upgrades(backend)
    if search:
        from streams.service.indexing import search_role

        search_role.prepare(backend)


def create_topics(backend: Backend) -> None:
    names = backend.topics.all()
    if missing := set(names) - backend.admin.find(names).keys():
        backend.admin.create({name: _topic_config(backend, name) for name in missing})
        # A broker learns of a topic a moment after its controller has made it.
        deadline = time.monotonic() + 10
        while len(backend.admin.find(missing)) < len(missing) and time.monotonic() < deadline:
            time.sleep(0.02)


def _note_topics(backend: Backend) -> None:
    """Keeps the topics' ids, by which `streams status` tells that one was deleted and made again."""
    ids = {name: it.id for name, it in backend.admin.describe(backend.topics.all()).items()}
    backend.storage.run(lambda work: work.losses.note_topics(ids))


def _topic_config(backend: Backend, name: str) -> dict[str, str]:
    config = {"max.message.bytes": str(backend.settings.max_message_bytes + _BATCH_FRAMING_BYTES)}
    if name in (backend.topics.proposals, backend.topics.snapshots, backend.topics.openlineage):
        # A rewind orders records by their timestamps, and producers' clocks need not agree.
        config["message.timestamp.type"] = "LogAppendTime"
    return (
        config | {"retention.ms": str(_TIMESERIES_RETENTION_MS)}
        if name == backend.topics.timeseries
        else config
    )
