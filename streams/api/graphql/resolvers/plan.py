"""The plan of an ingestion."""

from msgspec.structs import asdict

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.model.metamodel.schema import Json
from streams.model.queries.plan import SMALL_PLAN, Asset, Finding, SentFile


def _plan(request: Request, given: Json) -> Json:
    request.budget.count_read()
    files = [SentFile(it["name"], it["text"].encode(errors="surrogatepass")) for it in given["files"]]
    plan = request.services.plan(files, SMALL_PLAN)
    return {
        "records": plan.records,
        "isBreaking": plan.breaking,
        "isPartial": plan.partial,
        "skipped": plan.skipped,
        "findings": list(map(_finding, plan.findings)),
        "refusals": plan.refusals,
        "refused": [asdict(it) | {"cause": it.cause.value} for it in plan.refused],
        "edgesAdded": plan.edges_added,
        "edgesRemoved": plan.edges_removed,
        "changes": [asdict(it) | {"kind": it.kind.name} for it in plan.changes],
    }


def _finding(found: Finding) -> Json:
    return {
        "kind": found.kind.name,
        "asset": _asset(found.asset),
        "columns": found.columns,
        "previousType": found.previous_type,
        "type": found.type,
        "upstream": found.upstream and _asset(found.upstream),
        "affected": [
            {"asset": _asset(it.asset), "certainty": it.certainty.name, "columns": it.columns}
            for it in found.affected
        ],
        "total": found.total,
        "isCutOff": found.cut_off,
    }


def _asset(asset: Asset) -> Json:
    return asdict(asset) | {"entity": asset.urn, "owners": list(map(asdict, asset.owners))}


FIELDS: Table = {
    "Query": {
        '"What ingesting the files would change and break. It stores nothing, and takes 10,000 proposals." '
        "plan(input: PlanInput!): PlanResult": _plan,
    },
}
