"""A command holds a bounded number of rows and bytes, however much it touches."""

from types import SimpleNamespace

import psycopg
import pytest

from streams.model.pipeline.records import Origin, propose
from streams.model.urns.urn import column_urn
from streams.service.lifecycle import delete
from streams.service.lifecycle.references import delete_references
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import existing_urns, get_entities
from streams.service.write import bulk_edits
from streams.service.write.proposals import write
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.entities.entities import SqlEntities
from streams.storage.sql.entities.versions import SqlVersions
from tests.support.aspects import column, schema, tags
from tests.support.operations import restarted
from tests.support.samples import dataset, unique
from tests.support.stack import drain

MANY = 40
BUDGET = 100_000
LARGE = "x" * 20_000


def datasets(count):
    return [dataset(unique()) for _ in range(count)]


def put_all(backend, urns, aspect, value, run=None):
    metadata = {"runId": run} if run else None
    outcomes = write(backend, [propose(it, aspect, value, system_metadata=metadata) for it in urns], Origin())
    assert not any(it.refusal for it in outcomes)


def values(backend, urns, aspect):
    return [it.values().get(aspect) for it in get_entities(backend, urns, [aspect]).values()]


@pytest.fixture
def measured(backend, monkeypatch):
    """Runs a command, and gives the most rows of one query, and the most bytes and locks of one write."""
    execute, send = psycopg.Connection.execute, MysqlTx.send
    save, read_old = SqlEntities.save, SqlVersions.read_old

    def measured(command, batch):
        most = SimpleNamespace(rows=0, bytes=0, locks=0)

        def counting(*arguments, **options):
            cursor = execute(*arguments, **options)
            most.rows = max(most.rows, cursor.rowcount if cursor.description else 0)
            return cursor

        def counting_on_mysql(tx):
            # Changes of counts are added up after every 64, which PostgreSQL does inside the server.
            reads_run_counts = b"".join(tx._queued).endswith(b"from run_count_change")
            rows = send(tx)
            most.rows = max(most.rows, 0 if reads_run_counts else len(rows))
            return rows

        def saving(self, writes, *more):
            size = sum(len(it.json or b"") + len(it.previous_json or b"") for it in writes.changes)
            most.bytes, most.locks = max(most.bytes, size), max(most.locks, len(writes.entities))
            save(self, writes, *more)

        def reading(*arguments):
            found = read_old(*arguments)
            most.bytes = max(most.bytes, sum(len(it.json) for it in found.values()))
            return found

        with monkeypatch.context() as patched, restarted(backend, batch_bytes=BUDGET) as frugal:
            patched.setattr(psycopg.Connection, "execute", counting)
            patched.setattr(MysqlTx, "send", counting_on_mysql)
            patched.setattr(SqlEntities, "save", saving)
            patched.setattr(SqlVersions, "read_old", reading)
            patched.setattr(bulk_edits, "BATCH_ENTITIES", batch)
            patched.setattr(bulk_edits, "PAGE", 3 * batch, raising=False)
            most.done = command(frugal)
        return most

    return measured


@pytest.mark.parametrize("kind", ["tag", "form"])
def test_references_are_read_a_page_at_a_time(backend, measured, kind):
    name, urns = unique(), datasets(MANY)
    label = f"urn:li:{kind}:{name}"
    forms = {"incompleteForms": [{"urn": label}], "completedForms": []}
    aspect, value = ("globalTags", tags(name)) if kind == "tag" else ("forms", forms)
    put_all(backend, urns, aspect, value)
    drain(backend, "graph")

    for dry_run in (True, False):
        most = measured(lambda it, dry=dry_run: delete_references(it, label, Origin(), dry_run=dry), 3)
        assert most.done.total == MANY
        assert most.rows < MANY / 2
    assert name not in str(values(backend, urns, aspect))


def test_a_rollback_reads_its_entities_a_page_at_a_time_with_columns_first(backend, measured):
    run, tables = unique(), datasets(MANY // 2)
    urns = [*tables, *(column_urn(it, "id") for it in tables)]
    put_all(backend, urns, "globalTags", tags("a"), run)

    most = measured(lambda it: rollback(it, run, Origin()), 2)

    assert (most.done.entities_deleted, existing_urns(backend, urns)) == (MANY, set())
    assert most.rows < MANY / 2


def test_large_aspects_are_cleaned_and_deleted_a_few_at_a_time(backend, measured):
    name, urns = unique(), datasets(12)
    put_all(backend, urns, "schemaMetadata", schema(column("id", description=LARGE, globalTags=tags(name))))
    drain(backend, "graph")

    cleaning = measured(lambda it: delete_references(it, f"urn:li:tag:{name}", Origin()), 250)
    deleting = measured(lambda it: delete.delete_aspect(it, urns, "schemaMetadata", Origin()), 250)

    assert (cleaning.done.total, deleting.done.entities) == (12, urns)
    assert max(cleaning.bytes, deleting.bytes) <= BUDGET


def test_large_old_values_are_restored_a_few_at_a_time(backend, measured):
    run, urns = unique(), datasets(12)
    huge = {"description": 6 * LARGE}  # over the budget alone
    put_all(backend, urns[1:], "datasetProperties", {"description": LARGE})
    put_all(backend, urns[:1], "datasetProperties", huge)
    put_all(backend, urns, "datasetProperties", {"description": "small"}, run)

    most = measured(lambda it: rollback(it, run, Origin()), 250)

    assert (most.done.aspects_reverted, len(most.done.rows)) == (12, 12)
    assert values(backend, urns[:2], "datasetProperties") == [huge, {"description": LARGE}]
    assert most.bytes < 7 * len(LARGE)


def test_tables_with_many_columns_are_erased_a_few_at_a_time(backend, measured):
    tables = datasets(12)
    columns = [column_urn(it, f"c{number}") for it in tables for number in range(20)]
    put_all(backend, [*tables, *columns], "globalTags", tags("a"))

    most = measured(lambda it: delete.hard_delete(it, tables, Origin()), 250)

    assert (most.done.entities, existing_urns(backend, columns)) == (tables, set())
    assert most.locks < len(columns) / 2
