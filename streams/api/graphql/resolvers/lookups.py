"""Queries for entities by URN, and for their timelines."""

import msgspec

from streams.api.datahub import targets
from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE
from streams.model.queries.timeseries import as_text
from streams.model.text import quoted
from streams.projections.views.timeline import Transaction


def readable(request: Request, text: str, entity_type: str | None = None) -> str:
    urn, spec = targets.readable(request.services, text)
    if entity_type not in (None, spec.name):
        raise BadRequest(f"{quoted(urn)} is a {spec.name}, and not a {entity_type}")
    return urn


def look_up(entity_type: str | None, request: Request, given: Json) -> str:
    return readable(request, given["urn"], entity_type)


def all_readable(request: Request, texts: list[str]) -> list[str]:
    if len(texts) > MAX_PAGE:
        raise BadRequest(f"one query can name {MAX_PAGE} entities, and this names {len(texts)}")
    return [readable(request, text) for text in texts]


def parameters_reply(parameters: Json) -> list[Json]:
    return [{"key": key, "value": as_text(value)} for key, value in parameters.items()]


def _entities(request: Request, given: Json) -> list[str]:
    urns = all_readable(request, given["urns"])
    if given.get("checkForExistence"):
        return [node.urn for node in request.nodes(urns) if node.entity()]
    return urns


def _exists(request: Request, given: Json) -> bool:
    return request.nodes([readable(request, given["urn"])])[0].entity() is not None


def _timeline(request: Request, given: Json) -> Json:
    transactions = request.services.timeline_of(
        readable(request, given["urn"]),
        given.get("changeCategories") or None,
        start=given.get("startTimeMillis", 0),
        end=given.get("endTimeMillis"),
    )
    return {"changeTransactions": [_transaction(each) for each in transactions]}


def _transaction(transaction: Transaction) -> Json:
    changes = [
        msgspec.to_builtins(event)
        | {"urn": event.entity_urn, "parameters": parameters_reply(event.parameters)}
        for event in transaction.change_events
    ]
    return {
        "timestampMillis": transaction.timestamp,
        "actor": transaction.actor,
        "lastSemanticVersion": transaction.sem_ver,
        "versionStamp": transaction.version_stamp,
        "changeType": "MODIFY",
        "semanticChange": transaction.sem_ver_change,
        "changes": changes,
    }


FIELDS: Table = {
    "Query": {
        "entity": lambda request, given: look_up(None, request, given),
        "entities": _entities,
        "entityExists": _exists,
        "getTimeline": _timeline,
        "me": lambda request: {"corpUser": request.services.authorizer.actor},
        # `datahub search diagnose` asks for this to see whether the server answers.
        "appConfig": lambda request: {"telemetryConfig": {"enableThirdPartyLogging": False}},
    }
}
