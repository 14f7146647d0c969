"""Answers one GraphQL request."""

import logging
from functools import lru_cache
from http import HTTPStatus

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    get_operation_ast,
    get_variable_values,
    validate,
)

from streams.api.graphql.engine.executor import MAX_ERRORS, Executor
from streams.api.graphql.engine.limits import check_reply, parse_within_limits
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.schema import schema_of
from streams.errors import BadRequest, Cause, Forbidden, NotFound, Refusal, StreamsError
from streams.model.metamodel.schema import Json
from streams.model.text import printable, quoted
from streams.service.auth.guarded_services import GuardedServices

log = logging.getLogger(__name__)

_MAX_MESSAGE_LENGTH = 2_000


class _Invalid(Exception):
    def __init__(self, errors: list[GraphQLError]) -> None:
        self.errors = errors


def answer(
    services: GuardedServices, query: str, variables: Json, operation_name: str | None
) -> tuple[Json, int]:
    """Returns the reply and its HTTP status. Raises in an outage, or if the query causes too much work."""
    schema = schema_of(services.model)
    try:
        document, field_names = _prepared(schema, query)
    except _Invalid as invalid:
        return {"errors": _formatted(invalid.errors)}, HTTPStatus.OK
    request = Request(services, field_names)
    data, failures = _execute(schema, document, request, variables, operation_name)
    check_reply(data or {})
    if not failures:
        return {"data": data}, HTTPStatus.OK
    errors = _formatted(failures)
    reply: Json = {"data": data, "errors": errors}
    all_refused = all(each["extensions"]["code"] == HTTPStatus.FORBIDDEN for each in errors)
    if all_refused and not any((data or {}).values()):
        return reply | {"message": errors[0]["message"]}, HTTPStatus.FORBIDDEN
    return reply, HTTPStatus.OK


def _execute(
    schema: GraphQLSchema, document: DocumentNode, request: Request, variables: Json, name: str | None
) -> tuple[Json | None, list[GraphQLError]]:
    if (operation := get_operation_ast(document, name)) is None:
        fault = f"has no operation named {quoted(name)}" if name else "has several operations: name one"
        return None, [GraphQLError(f"the query {fault}")]
    values = get_variable_values(schema, operation.variable_definitions or (), variables, MAX_ERRORS)
    if isinstance(values, list):
        return None, values
    executor = Executor(schema, document, values, request)
    try:
        return executor.run(operation), executor.errors
    except GraphQLError as error:  # in a directive's arguments
        return None, [error]
    finally:
        # Its nodes refer to the request, so all that was read would wait for the garbage collector.
        request.known.clear()


def _prepare(schema: GraphQLSchema, query: str) -> tuple[DocumentNode, frozenset[str]]:
    try:
        document, field_names = parse_within_limits(query)
        errors = validate(schema, document)
    except GraphQLError as error:
        raise _Invalid([error]) from None
    except RecursionError:
        raise _Invalid([GraphQLError("the query is nested too deeply")]) from None
    if errors and errors[-1].message == "Validation aborted.":  # the engine's own budget, with no cause named
        errors[-1] = GraphQLError("the query is too costly to validate: it repeats or nests too much")
    if errors:
        raise _Invalid(errors)
    return document, field_names


# Clients repeat a few queries, and validating one costs more than running it. Fewer long ones are kept.
_CACHES = {20_000: lru_cache(maxsize=128)(_prepare), 200_000: lru_cache(maxsize=12)(_prepare)}


def _prepared(schema: GraphQLSchema, query: str) -> tuple[DocumentNode, frozenset[str]]:
    prepare = next((cached for longest, cached in _CACHES.items() if len(query) <= longest), _prepare)
    return prepare(schema, query)


def _formatted(errors: list[GraphQLError]) -> list[Json]:
    return [_format(error) for error in errors[:MAX_ERRORS]]


def _format(error: GraphQLError) -> Json:
    status, message = _status_of(error), printable(error.message)
    if status is HTTPStatus.INTERNAL_SERVER_ERROR and not isinstance(error.original_error, StreamsError):
        log.error("GraphQL failed at %s", error.path, exc_info=error.original_error)
        message = "an internal error occurred; the server's log has the details"
    if len(message) > _MAX_MESSAGE_LENGTH:  # the engine quotes a wrong value whole
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]} … {message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    return {**error.formatted, "message": message, "extensions": {"code": status.value, "type": status.name}}


def _status_of(error: GraphQLError) -> HTTPStatus:
    match error.original_error:
        case Forbidden():
            return HTTPStatus.FORBIDDEN
        case NotFound():
            return HTTPStatus.NOT_FOUND
        case Refusal(cause=Cause.ALREADY_EXISTS):
            return HTTPStatus.CONFLICT
        case None | GraphQLError() | BadRequest() | Refusal():
            return HTTPStatus.BAD_REQUEST
    return HTTPStatus.BAD_REQUEST if error.path is None else HTTPStatus.INTERNAL_SERVER_ERROR
