"""Finds runs and incidents with the table `aspect_mark`."""

from streams.storage.mysql.entities.marks import Kind, marked
from streams.storage.mysql.graph.terms import TERMS
from streams.storage.sql.recent import SqlRecent

_MARKS = "aspect_mark m force index (primary) where {}"


class MysqlRecent(SqlRecent):
    terms = TERMS
    _PART = "substring_index"
    _POINTS = "timeseries_point force index (primary)"
    _RUNS_OF_WANTED = _MARKS.format(marked(Kind.TEMPLATE, "wanted.urn"))
    _LAST_RUN_FIRST = "kind desc, target desc, revision desc"
    _WITH_ACTIVE_INCIDENTS = _MARKS.format(marked(Kind.ACTIVE_INCIDENTS))
