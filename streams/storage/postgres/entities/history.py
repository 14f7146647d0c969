"""Old versions of aspects: finding one, and pruning them."""

from collections.abc import Collection

from streams.model.pipeline.records import Change, StoredAspect
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

_EXPIRED = """
    from aspect_version v where entity_id = any(%(ids)b::bigint[]) and exists (
        select from aspect a where (a.entity_id, a.name) = (v.entity_id, v.name)
        and v.version < a.version - %(keep)s::bigint
        and coalesce(
            (select revision from aspect_version
             where (entity_id, name, version) = (v.entity_id, v.name, v.version + 1)),
            a.revision
        ) < %(replaced_before)s::bigint
    )
"""


def read_old_versions(
    tx: Tx, wanted: Collection[tuple[int, str, int]]
) -> dict[tuple[int, str], StoredAspect]:
    """Takes (entity id, aspect, version), with one version of each aspect."""
    if not wanted:
        return {}
    rows = tx.execute(
        f"""
        select a.entity_id, a.name, {SELECTED}
        from unnest(%b::bigint[], %b::text[], %b::bigint[]) as wanted (id, name, version)
        join aspect_version a on (a.entity_id, a.name, a.version) = (wanted.id, wanted.name, wanted.version)
        """,
        [list(column) for column in zip(*wanted, strict=True)],
        binary=True,
    )
    return {(row[0], row[1]): stored_aspect(row) for row in rows}


def version_before(tx: Tx, change: Change) -> StoredAspect | None:
    """The value that the change replaced, if it is still kept.

    Numbers are used again after a delete or a rollback, so the time and the run must agree too.
    """
    metadata = change.system_metadata or {}
    row = tx.execute(
        f"""
        select {SELECTED} from entity e join aspect_version a on a.entity_id = e.id
        where e.urn = %s and a.name = %s and a.version = %s and a.revision < %s and a.run_id = %s
        """,
        [
            change.urn,
            change.aspect,
            int(metadata.get("version", 0)) - 1,
            change.revision,
            metadata.get("lastRunId"),
        ],
        binary=True,
    ).fetchone()
    return stored_aspect(row) if row else None


def entities_with_history(tx: Tx, after: int, limit: int) -> dict[int, str]:
    """The URNs of the next ones, by id."""
    query = """
        select id, urn from entity
        where id in (select distinct entity_id from aspect_version where entity_id > %s order by 1 limit %s)
    """
    return dict(tx.execute(query, [after, limit]).fetchall())


def expire_versions(tx: Tx, ids: list[int], keep: int, replaced_before: int, dry_run: bool) -> int:
    """Erases those beyond the newest `keep` that were replaced before a revision, and counts them."""
    parameters = {"ids": ids, "keep": keep, "replaced_before": replaced_before}
    if dry_run:
        return int(tx.execute(f"select count(*) {_EXPIRED}", parameters).fetchall()[0][0])
    return tx.execute(f"delete {_EXPIRED}", parameters).rowcount
