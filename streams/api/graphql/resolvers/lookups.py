"""Queries for entities by URN, and for their timelines."""

from functools import partial

import msgspec

from streams.api.datahub import targets
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.engine.wiring import Resolvers
from streams.api.graphql.resolvers.entities import KINDS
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


def _entity(entity_type: str | None, request: Request, given: Json) -> str:
    return readable(request, given["urn"], entity_type)


def _entities(request: Request, given: Json) -> list[str]:
    if len(given["urns"]) > MAX_PAGE:
        raise BadRequest(f"one query can name {MAX_PAGE} entities, and this names {len(given['urns'])}")
    return [readable(request, urn) for urn in given["urns"]]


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
        | {
            "urn": event.entity_urn,
            "parameters": [{"key": key, "value": as_text(value)} for key, value in event.parameters.items()],
        }
        for event in transaction.change_events
    ]
    return {
        "timestampMillis": transaction.timestamp,
        "actor": transaction.actor,
        "lastSemanticVersion": transaction.sem_ver,
        "versionStamp": transaction.version_stamp,
        "changeType": transaction.sem_ver_change,
        "changes": changes,
    }


QUERIES: Resolvers = {
    "entity": partial(_entity, None),
    "entities": _entities,
    **{kind.query: partial(_entity, kind.entity_type) for kind in KINDS.values()},
    "getTimeline": _timeline,
    "me": lambda request: {"corpUser": request.services.authorizer.actor},
    # `datahub search diagnose` asks for this to see whether the server answers.
    "appConfig": lambda request: {"telemetryConfig": {"enableThirdPartyLogging": False}},
}
