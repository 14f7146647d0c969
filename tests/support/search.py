"""Writing entities and searching for them, in one process."""

from streams.model.pipeline.records import Origin, propose
from streams.model.queries.search import Condition, Criterion, SearchRequest
from streams.service.search.queries import search
from streams.service.write.proposals import write


def put(backend, entities):
    """Stores `{urn: {aspect: value}}`."""
    proposals = [
        propose(urn, name, value) for urn, aspects in entities.items() for name, value in aspects.items()
    ]
    write(backend, proposals, Origin())


def found(backend, text="*", **options):
    """The URNs of the hits, in order."""
    return [hit.urn for hit in search(backend, SearchRequest(text=text, **{"count": 200} | options)).hits]


def where(field, *values, condition="EQUAL", negated=False):
    return [[Criterion(field, values, Condition(condition), negated)]]
