"""Makes what is missing of the tables, topics, schemas, built-in entities and index, and upgrades data."""

from streams.model.pipeline.records import Origin
from streams.rules.builtins.entities import builtin_proposals
from streams.service.admin.upgrades import note_empty_store, run_upgrades
from streams.service.backend import Backend
from streams.service.journal.roll_forward import roll_forward
from streams.service.journal.state_topic import publish_changes
from streams.service.pipeline.following_datahub import check_following
from streams.service.topics import create_topics
from streams.service.write.proposals import write


def set_up(backend: Backend, search: bool = True) -> None:
    """Does all of the set-up. It is safe to repeat, and to run in many processes at once."""
    check_following(backend)
    backend.storage.migrate()
    create_topics(backend, backend.topics.all())
    # Another process may have made them a moment ago.
    backend.admin.wait_for_brokers(dict.fromkeys(backend.topics.all(), 1))
    _note_topics(backend)
    roll_forward(backend)
    backend.schemas.register_all()
    publish_changes(backend)
    note_empty_store(backend)
    write(backend, builtin_proposals(backend.model), Origin())
    # In a rolling upgrade writers do these beside their work, and no start waits for them.
    if not backend.storage.read(lambda work: work.processes.live()):
        run_upgrades(backend)
    if search:
        from streams.service.indexing import search_role

        search_role.prepare(backend)


def _note_topics(backend: Backend) -> None:
    """Keeps the topics' ids, by which `streams status` tells that one was deleted and made again."""
    ids = {name: it.id for name, it in backend.admin.describe(backend.topics.all()).items()}
    backend.storage.run(lambda work: work.losses.note_topics(ids))
