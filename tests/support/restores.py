"""Losing a test's database, and comparing what it held before and after."""

from contextlib import contextmanager

import orjson
from pydantic import SecretStr

from streams.service.journal.position import keep_once
from streams.storage.mysql.entities.run_counts import CHANGED
from tests.support.backup import dump, restore
from tests.support.databases import create_database, drop_database, is_mysql, url_of
from tests.support.operations import restarted

# Entities' ids are the database's own, and a row's time of writing is only near its entry's.
# `{table}` stands for the table's other columns.
_LEFT_OUT = {
    **dict.fromkeys(("aspect", "aspect_version", "timeseries_point"), ("entity_id",)),
    "failure": ("failed_at", "replayed_at"),
    "receipt": ("created_at",),
}
_CONTENTS = {
    "entity": "urn, revision, present, is_undone from entity where revision > 0",
    **{
        table: f"urn, {{{table}}} from {table} join entity e on e.id = entity_id"
        for table in ("aspect", "aspect_version", "timeseries_point")
    },
    "runs": "run_id, submission, changes, entity_ids from run_entity",
    "run counts": "with_soft, run_id, count, newest / 1000 from (select * from {changed} changed union all"
    " select * from run_count where (with_soft, run_id) not in"
    " (select with_soft, run_id from {changed} changed)) counted where count > 0",
    "large values": "digest from large_value",
    "awaited": "a.urn, b.urn from awaited_sibling join entity a on a.id = entity_id"
    " join entity b on b.id = sibling_id",
    "hooks": "caused_at, place, urn, kind, packed from hook",
    "failure": "{failure}, replayed_at is null from failure",
    "receipt": "{receipt} from receipt",
    "offsets": 'consumer_group, topic, "partition", next_offset, leader_epoch from consumed_offset'
    " where next_offset > 0 and (consumer_group like '%writer' or consumer_group like '%openlineage'"
    " or consumer_group like '%events')",
    "openlineage": """"key", state from openlineage_state where state <> '{{}}'""",
    "dataflows": 'id, "key", submitted from alation_dataflow',
    "paths": "digest, submitted, {touches} from alation_path",
    "jobs": "id, report from alation_job",
    "tokens": "digest, name, actor, grants, created_at, revoked_at, is_suspended,"
    " owner, label, description, expires_at, parent, is_personal from api_token",
    "people": 'actor, provider, subject, "groups", changed_at from person',
    "schemas": "subject, version, id, definition from subject_version join avro_schema on id = schema_id",
}
_ON_POSTGRES = {"changed": "changed_run_count", "touches": "touches"}
_ON_MYSQL = {
    "changed": f"({CHANGED})",
    "touches": "(select group_concat(touched order by touched) from alation_touch where path_id = id)",
}
_ONLY_ON_MYSQL = {
    "marks": "urn, name, kind, target, m.revision from aspect_mark m join entity e on e.id = entity_id"
}


def contents_of(backend):
    """Every row that a roll-forward must bring back, by kind."""
    on_mysql = is_mysql(url_of(backend))
    with backend.storage.database.transaction() as tx:
        parts = {table: _kept_columns(tx, table, on_mysql) for table in _LEFT_OUT}
        parts |= _ON_MYSQL if on_mysql else _ON_POSTGRES
        queries = _CONTENTS | (_ONLY_ON_MYSQL if on_mysql else {})
        rows = {kind: list(tx.execute(f"select {it.format(**parts)}")) for kind, it in queries.items()}
        urns = dict(list(tx.execute("select id, urn from entity")))
    rows["runs"] = [(*run, sorted(urns[it] for it in ids if it in urns)) for *run, ids in rows["runs"]]
    rows["dataflows"] = [(*flow, _without_id(submitted)) for *flow, submitted in rows["dataflows"]]
    return {kind: sorted(map(repr, found)) for kind, found in rows.items()}


def _kept_columns(tx, table, on_mysql):
    query = "select column_name from information_schema.columns where table_name = %s and table_schema = "
    names = tx.execute(query + ("database()" if on_mysql else "current_schema()"), [table])
    return ", ".join(f'{table}."{name}"' for (name,) in sorted(names) if name not in _LEFT_OUT[table])


def _without_id(submitted):
    return submitted and orjson.dumps(orjson.loads(submitted) | {"id": None}, option=orjson.OPT_SORT_KEYS)


def back_up(backend, file):
    """Dumps the database as a running writer leaves it."""
    keep_once(backend)
    dump(url_of(backend), file)
    return file


@contextmanager
def restored(backend, file):
    """Puts the backup in the database's place, and gives a new backend, which has not been set up."""
    restore(url_of(backend), file)
    with restarted(backend) as backend:
        yield backend


@contextmanager
def restored_beside(backend, file):
    """Loads the backup into a second database, and gives a backend on that and the same topics."""
    name = f"{backend.settings.search_index}_copy"
    url = create_database(url_of(backend), name)
    try:
        restore(url, file)
        with restarted(backend, database_url=SecretStr(url)) as copy:
            yield copy
    finally:
        drop_database(url_of(backend), name)
