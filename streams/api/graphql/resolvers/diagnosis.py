"""The diagnosis of an entity."""

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.lookups import readable
from streams.model.metamodel.schema import Json
from streams.model.queries.diagnosis import DiagnosisQuery, Finding


def _diagnose(request: Request, given: Json) -> Json:
    start, count = page_of(given, 100)
    query = DiagnosisQuery(readable(request, given["urn"]), given.get("column"), given.get("since"))
    found = request.services.diagnose(query)
    return {
        "entity": found.urn,
        "column": found.column,
        "since": found.since,
        "until": found.until,
        "upstreams": found.upstreams,
        "total": len(found.findings),
        "findings": list(map(_finding, found.findings[start : start + count])),
        "gaps": [
            {"kind": it.kind.name, "message": it.message, "total": len(it.entities), "urns": it.entities}
            for it in found.gaps
        ],
    }


def _finding(finding: Finding) -> Json:
    return {
        "kind": finding.kind.name,
        "time": finding.time,
        "message": finding.message,
        "entity": finding.entity,
        "path": finding.path,
        "owners": [{"owner": it.urn, "type": it.type} for it in finding.owners],
        "column": finding.column,
        "related": finding.related,
        "certainty": finding.certainty and finding.certainty.name,
        "isOver": finding.is_over,
        "isOlder": finding.is_older,
        "consequences": list(map(_finding, finding.consequences)),
    }


def _entities_of_gap(gap: Json, given: Json) -> list[str]:
    start, count = page_of(given, 100)
    return list(gap["urns"][start : start + count])


FIELDS: Table = {
    "Query": {
        '"What happened upstream of an entity that may have made it wrong." '
        "diagnose(input: DiagnoseInput!): Diagnosis": _diagnose
    },
    "DiagnosisGap": {"entities": _entities_of_gap},
}
