"""Finds runs and incidents by the indexes on parts of `aspect`."""

from streams.storage.postgres.graph.sql import TERMS
from streams.storage.sql.recent import SqlRecent


class PostgresRecent(SqlRecent):
    terms = TERMS
    _PART = "split_part"
    _POINTS = "timeseries_point"
    _RUNS_OF_WANTED = """
        aspect m WHERE name = 'dataProcessInstanceRelationships'
            AND template_key(value) = hashtextextended(wanted.urn, 0)
    """
    _LAST_RUN_FIRST = "revision DESC"
    _WITH_ACTIVE_INCIDENTS = """
        aspect m WHERE name = 'incidentsSummary' AND strpos(value, '"activeIncidentDetails"') > 0
    """
