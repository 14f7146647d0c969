"""Reads the counts of runs, and the JSON arrays of their entities."""

from streams.storage.mysql.entities.run_counts import CHANGED
from streams.storage.sql.entities.runs import SqlRuns

_FIRST_ROWS = " union all ".join(
    f"""(select first_id, json_extract(entity_ids, %(slice)s) from run_entity where {column} = %(run)s
    order by first_id limit %(most)s)"""
    for column in ("run_id", "submission")
)


class MysqlRuns(SqlRuns):
    _CHANGED = CHANGED
    _LISTED = "json_table(entity_ids, '$[*]' columns (id bigint path '$')) listed"

    def _first_ids(self, run: str, most: int) -> tuple[list[int], bool]:
        wanted = {"run": run, "most": most, "slice": f"$[0 to {most - 1}]"}
        rows = sorted(self.tx.fetch(_FIRST_ROWS, wanted))[:most]
        # A later row may have any id from the last one's first on.
        bound = rows[-1][0] if len(rows) == most else None
        ids = {it for _, listed in rows for it in listed if bound is None or it < bound}
        return sorted(ids)[:most], bound is None
