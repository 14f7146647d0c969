"""Explains an error that a stored value caused. Its schema may have changed since it was written."""

from collections.abc import Iterable
from typing import NamedTuple

from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import Model
from streams.model.validation.validator import parse_payload, validate

# What code raises on a value that it did not expect. No client library raises these for a service's fault.
VALUE_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class Fault(NamedTuple):
    cause: Cause
    reason: str
    # The aspect whose value does not fit today's schema, if that is the cause.
    misfit: str | None = None


def explain(model: Model, error: Exception, values: Iterable[tuple[str, str | bytes | None]] = ()) -> Fault:
    """Blames the first of these aspects' values that does not fit its schema, or else our own code."""
    if isinstance(error, Refusal):
        return Fault(error.cause, error.reason)
    for name, json in values:
        if json is not None and (aspect := model.aspects.get(name)):
            try:
                validate(model, aspect, parse_payload(json.encode() if isinstance(json, str) else json))
            except Refusal as refusal:
                return Fault(
                    Cause.INVALID_ASPECT, f"{name} does not fit today's schema: {refusal.reason}", name
                )
    return Fault(Cause.INTERNAL_ERROR, f"an unexpected error: {error!r}")
