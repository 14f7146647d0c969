"""Creates our topics, each with its settings."""

from collections.abc import Collection

from streams.kafka.messages.refusals import topic_limit
from streams.service.backend import Backend

_BROKERS_TIME = {"message.timestamp.type": "LogAppendTime"}
_TIMESERIES_RETENTION_MS = 90 * 24 * 3600 * 1000


def create_topics(backend: Backend, names: Collection[str]) -> None:
    """Creates those of the topics that are missing."""
    if missing := set(names) - backend.admin.find(names).keys():
        backend.admin.create({name: _config(backend, name) for name in missing}, backend.topics.ordered())


def _config(backend: Backend, name: str) -> dict[str, str]:
    topics = backend.topics
    own = {
        # A rewind orders records by their timestamps, and producers' clocks need not agree.
        **dict.fromkeys((topics.proposals, topics.snapshots, topics.openlineage), _BROKERS_TIME),
        topics.timeseries: {"retention.ms": str(_TIMESERIES_RETENTION_MS)},
        # No worker's clock may put an entry past retention.
        topics.journal: _BROKERS_TIME | {"cleanup.policy": "delete"},
        topics.state: {"cleanup.policy": "compact"},
    }
    limit = topic_limit(backend.settings.max_message_bytes)
    return {"max.message.bytes": str(limit)} | own.get(name, {})
