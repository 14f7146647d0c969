"""Reads the counts of runs, which triggers keep, and the arrays of their entities."""

from streams.storage.sql.entities.runs import SqlRuns

# The run's first rows of `run_entity`, by their lowest ids.
_FIRST_ROWS = " union all ".join(
    f"(select entity_ids from run_entity where {column} = %(run)s order by entity_ids[1] limit %(most)s)"
    for column in ("run_id", "submission")
)
# The run's lowest entity ids, and whether it has no other rows. A later row may have any id from `bound` on.
_FIRST_IDS = f"""
    with first as (select entity_ids from ({_FIRST_ROWS}) either order by entity_ids[1] limit %(most)s)
    select array(
        select distinct id from first, unnest(entity_ids[:%(most)s]) id where (id < bound) is not false
        order by id limit %(most)s
    ), bound is null
    from (select case when count(*) = %(most)s then max(entity_ids[1]) end as bound from first) last
"""


class PostgresRuns(SqlRuns):
    _CHANGED = "table changed_run_count"
    _LISTED = "unnest(entity_ids) as listed (id)"

    def _first_ids(self, run: str, most: int) -> tuple[list[int], bool]:
        [(ids, has_all_rows)] = self.tx.fetch(_FIRST_IDS, {"run": run, "most": most})
        return ids, has_all_rows
