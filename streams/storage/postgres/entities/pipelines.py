"""Finding the entities whose lineage a pipeline may own."""

from collections.abc import Collection

from streams.storage.postgres.database import Tx

_PIPELINE_NAME = r'"pipelineName":"(?:[^"\\]|\\.)*"'


def entities_with(tx: Tx, aspects: Collection[str], after: int, limit: int, max_bytes: int) -> dict[int, str]:
    """The URNs of the next entities that have one of the aspects, by id.

    The page ends with the entity whose values of those aspects take it past `max_bytes`.
    """
    query = """
        select id, urn from (
            select entity_id, sum(size) over (order by entity_id) - size as before from (
                select entity_id, sum(octet_length(value)) as size from aspect
                where entity_id > %s and name = any(%s) group by 1 order by 1 limit %s
            ) sized
        ) page join entity on id = entity_id where before < %s order by id
    """
    return dict(tx.execute(query, [after, list(aspects), limit, max_bytes]).fetchall())


def with_several_writers(tx: Tx, urns: Collection[str], aspects: Collection[str]) -> list[tuple[str, str]]:
    """Each URN and aspect that a person changed last, or whose kept versions name different pipelines."""
    query = """
        select e.urn, a.name from entity e join aspect a on a.entity_id = e.id
        where e.urn = any(%(urns)s) and a.name = any(%(aspects)s) and exists (
            select from aspect_version v where (v.entity_id, v.name) = (a.entity_id, a.name) and (
                strpos(a.system_metadata, '"appSource":"ui"') > 0
                or substring(v.system_metadata from %(name)s)
                    is distinct from substring(a.system_metadata from %(name)s)
            )
        )
    """
    return tx.execute(
        query, {"urns": list(urns), "aspects": list(aspects), "name": _PIPELINE_NAME}
    ).fetchall()
