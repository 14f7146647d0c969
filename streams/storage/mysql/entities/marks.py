"""Which rows of `aspect_mark` an aspect has. They are stored, so a change needs a migration."""

import hashlib
from collections.abc import Iterator, Sequence
from enum import StrEnum

import orjson

from streams.model.pipeline.records import StoredAspect


class Kind(StrEnum):
    SUBJECT = "subject"  # the aspect's entity is about the target, lists it or lies under it
    CONTAINER = "container"
    SIBLING = "sibling"
    TEMPLATE = "template"  # of a run
    # These two have an empty target.
    ACTIVE_INCIDENTS = "active incidents"
    OFTEN_CHANGED = "often changed"


_SUBJECT_PATHS = (
    "entities", "entity", "entityUrn", "*.entity", "datasetAssertion.dataset", "assets.destinationUrn",
    "versionSet", "parentDocument.document", "parentDomain", "parentNode",
)  # fmt: skip
_WITH_SUBJECTS = (
    "assertionInfo", "incidentInfo", "dataContractProperties", "dataProductProperties", "versionProperties",
    "documentInfo", "domainProperties", "glossaryNodeInfo", "glossaryTermInfo",
)  # fmt: skip
_PATHS: dict[str, tuple[Kind, Sequence[str]]] = {
    **dict.fromkeys(_WITH_SUBJECTS, (Kind.SUBJECT, _SUBJECT_PATHS)),
    "container": (Kind.CONTAINER, ["container"]),
    "siblings": (Kind.SIBLING, ["siblings"]),
    "dataProcessInstanceRelationships": (Kind.TEMPLATE, ["parentTemplate"]),
}
_OFTEN = 10


def marks_of(name: str, aspect: StoredAspect) -> Iterator[tuple[Kind, bytes]]:
    if name in _PATHS:
        (kind, paths), value = _PATHS[name], orjson.loads(aspect.json)
        for urn in {urn for path in paths for urn in texts_at(value, path.split("."))}:
            yield kind, hashlib.sha256(urn.encode()).digest()[:16]
    elif name == "incidentsSummary" and b'"activeIncidentDetails"' in aspect.json:
        yield Kind.ACTIVE_INCIDENTS, b""
    if aspect.version >= _OFTEN:
        yield Kind.OFTEN_CHANGED, b""


def marked(kind: Kind, urn: str | None = None) -> str:
    """The condition for the marks `m` of a kind, whose target is an expression for a URN."""
    # A digest, because a mentioned URN can be too long for an index entry.
    target = "''" if urn is None else f"unhex(left(sha2({urn}, 256), 32))"
    return f"m.kind = '{kind}' and m.target = {target}"


def texts_at(value: object, path: Sequence[str]) -> Iterator[str]:
    """Finds the texts at a path, through any array. `*` is every field."""
    if isinstance(value, list):
        for item in value:
            yield from texts_at(item, path)
    elif isinstance(value, dict) and path:
        yield from texts_at(list(value.values()) if path[0] == "*" else value.get(path[0]), path[1:])
    elif isinstance(value, str) and not path:
        yield value
