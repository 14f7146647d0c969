"""Matches entities by the names of their labels: tags, glossary terms, domains and owners.

A document holds only its labels' URNs, and each search looks their names up. So a rename or a late name
rewrites no other document, and a token matches no name that it may not read.
"""

from collections.abc import Sequence

from streams.model.metamodel.schema import Json
from streams.model.urns.urn import entity_type_of
from streams.projections.search.fields import Kind
from streams.search.query.clauses import any_of, one_of
from streams.search.query.vocabulary import WIDENED

# The types of label that each field holds. The mapping copies those of columns into it.
LABEL_TYPES = {
    "tags": ("tag",),
    "glossaryTerms": ("glossaryTerm",),
    "domains": ("domain",),
    "owners": ("corpuser", "corpGroup"),
}
# Each field that holds labels, those of columns included, with the one above that it is part of.
LABEL_FIELDS = {name: field for field in LABEL_TYPES for name in (field, *WIDENED.get(field, ()))}
_FIELDS = {each.lower(): field for field, types in LABEL_TYPES.items() for each in types}
# For one search, split evenly between its look-ups.
_MAX_LABELS = 20_000


class Labels:
    """The label look-ups of one query, which is built twice: to collect them, then with their answers."""

    def __init__(self) -> None:
        # By each look-up's text: its clause, and the labels that match it.
        self._lookups: dict[str, Json] = {}
        self._answers: dict[str, dict[str, list[str]]] = {}

    def named(self, names: Json) -> dict[str, list[str]]:
        """The URNs of the labels whose own documents match the clause, by field. Empty before `read`."""
        key = repr(names)
        self._lookups[key] = names
        return self._answers.get(key, {})

    def carried(self, names: Json) -> list[Json]:
        """Clauses that together match the entities with a label whose own document matches `names`."""
        return [one_of(Kind.KEYWORD.of(field), urns) for field, urns in self.named(names).items()]

    def request(self, restrictions: Sequence[Json]) -> Json | None:
        """The body of one search that answers every look-up, if there are any."""
        if not self._lookups:
            return None
        clauses, types = list(self._lookups.values()), sum(LABEL_TYPES.values(), ())
        # By default the engine would first number every URN in the index, again after each refresh.
        urns = {"field": "urn", "size": _MAX_LABELS // len(clauses) + 1, "execution_hint": "map"}
        return {
            "size": 0,
            "track_total_hits": False,
            "query": {"bool": {"filter": [one_of("type", types), any_of(clauses), *restrictions]}},
            "aggs": {"labels": {"filters": {"filters": clauses}, "aggs": {"urns": {"terms": urns}}}},
        }

    def read(self, reply: Json) -> None:
        for key, answer in zip(self._lookups, reply["aggregations"]["labels"]["buckets"], strict=True):
            by_field = self._answers[key] = {}
            for urn in (bucket["key"] for bucket in answer["urns"]["buckets"]):
                by_field.setdefault(_FIELDS[entity_type_of(urn).lower()], []).append(urn)
