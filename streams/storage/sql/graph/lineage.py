"""Says which edges each kind of step follows."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from streams.model.queries.lineage import Direction, View
from streams.model.queries.times import last_revision_at
from streams.projections.lineage.walks import Step
from streams.storage.ports.graph import Lineage
from streams.storage.sql.graph.rows import DOWNSTREAM, SOURCE_AS_SENT, UPSTREAM, node_of
from streams.storage.sql.graph.terms import GraphRepository, owner_id
from streams.storage.sql.patterns import like_patterns

# The end of an edge at which a hop starts.
NEAR_END = {Direction.DOWNSTREAM: UPSTREAM, Direction.UPSTREAM: DOWNSTREAM}
HELD_THEN = "e.since <= %(at)s AND e.until > %(at)s"


class SqlLineage(GraphRepository, Lineage):
    def other_uses(self, urns: Sequence[str], view: View) -> list[Step]:
        probe = (
            f"{self.terms.at_node(UPSTREAM, 'wanted.urn', is_lineage=False)} AND {self.terms.USES_COLUMNS}"
        )
        return self._follow(urns, view, f"{SOURCE_AS_SENT} AS far, e.via", probe)

    def column_readers(self, urns: Sequence[str], view: View, *, by_entity: bool) -> list[Step]:
        far = self.terms.entity_of("e.source") if by_entity else SOURCE_AS_SENT
        return self._follow(urns, view, f"{far} AS far, e.via", self.terms.READING_TABLE, "DISTINCT")

    def read_columns(self, urns: Sequence[str], view: View) -> list[Step]:
        probe = f"{self.terms.READING_TABLE} AND e.destination <> wanted.urn"
        return self._follow(urns, view, "e.destination AS far, nullif('', '') AS via", probe, "DISTINCT")

    def column_outputs(self, jobs: Sequence[str], view: View) -> list[Step]:
        probe = f"{self.terms.of_owner(owner_id('wanted.urn'))} AND e.via = wanted.urn"
        selected = f"{self.terms.entity_of('e.source')} AS far, nullif('', '') AS via"
        return self._follow(jobs, view, selected, probe, "DISTINCT")

    def is_mentioned(self, urn: str) -> bool:
        probes = " OR ".join(
            f"EXISTS (SELECT 1 FROM {table} e {probe})"
            for table in ("edge", "past_edge")
            for probe in self._probes_at("%(urn)s::text")
        )
        return bool(self.scalar(f"SELECT {probes}", {"urn": node_of(urn)}))

    def _probes_at(self, urn: str) -> list[str]:
        """The probes that together find every edge with the URN at one end."""
        return [self.terms.at_node(end, urn) for end in (UPSTREAM, DOWNSTREAM)]

    @abstractmethod
    def _follow(
        self, urns: Sequence[str], view: View, selected: str, probe: str, distinct: str = ""
    ) -> list[Step]:
        """Follows the view's edges that a probe finds at each URN, to the selected `far` and `via`."""


def readable(view: View, urn: str) -> str:
    return "true" if view.patterns is None else f"coalesce({urn}) LIKE ANY (%(patterns)s::text[])"


def parameters_of(view: View) -> dict[str, Any]:
    at = None if view.as_of is None else last_revision_at(view.as_of)
    return {"at": at, "patterns": like_patterns(view.patterns)}
