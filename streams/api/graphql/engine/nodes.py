"""The objects of a reply, and what one request has read for them.

Objects at the same place in a reply are peers. What one of them needs is read for all, so the number of
queries follows from the shape of the query, and not from the number of results.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from streams.api.graphql.engine.limits import MAX_REPLY_VALUES
from streams.errors import BadRequest, Refusal, StreamsError
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.urns.urn import parse_urn
from streams.service.auth.guarded_services import GuardedServices

T = TypeVar("T")

# Each of these is read only when it is asked for. All the others are read together.
_LARGE_ASPECTS = frozenset(
    {"schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "lineageProvenance", "dataJobInputOutput"}
    | {"viewProperties", "inputFields", "dataTransformLogic", "notebookContent"}
)


class Abort(BaseException):
    """Ends the whole request. The engine would turn an `Exception` into one field's error, and go on."""

    def __init__(self, cause: StreamsError) -> None:
        self.cause = cause


class Request:
    """One GraphQL request: its caller's services, what it has read, and how large its reply is."""

    def __init__(self, services: GuardedServices, field_names: frozenset[str]) -> None:
        self.services = services
        self.field_names = field_names
        self._values_left = MAX_REPLY_VALUES
        # What has been read: by what was asked, then by URN.
        self.known: dict[Hashable, dict[str, Any]] = defaultdict(dict)

    def count_values(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise Abort(BadRequest(f"the reply would hold over {MAX_REPLY_VALUES} values; ask for fewer"))

    @cached_property
    def small_aspects(self) -> tuple[str, ...]:
        return tuple(name for name in self.services.model.aspects if name not in _LARGE_ASPECTS)


class Item:
    """An object of the reply. `value` is what its resolvers are given."""

    type = ""  # an entity's type

    def __init__(self, value: Any, peers: list["Item"]) -> None:
        self.value = value
        self.peers = peers
        # The answer to each of its fields that holds objects, by the field's name in the reply.
        self.answers: dict[str | int, Any] = {}
        peers.append(self)


class Node(Item):
    """An entity, which need not exist."""

    def __init__(self, request: Request, urn: str, peers: list[Item]) -> None:
        super().__init__(self, peers)
        self.request = request
        self.services = request.services
        self.urn = urn
        self.spec = request.services.model.find_entity(urn.split(":", 3)[2] if urn.count(":") > 2 else "")
        self.type = self.spec.name if self.spec else "other"

    @cached_property
    def key(self) -> dict[str, str]:
        try:
            parts = parse_urn(self.urn).parts
        except Refusal:
            return {}
        return dict(zip(self.spec.key.record.fields, parts, strict=False)) if self.spec else {}

    def read(self, what: Hashable, load: Callable[[list[str]], Mapping[str, T]]) -> T | None:
        """Returns this entity's value. `load` reads for all its peers at once, and may leave some out."""
        known: dict[str, T | None] = self.request.known[what]
        if self.urn not in known:
            urns = dict.fromkeys([self.urn, *(peer.urn for peer in self.peers if isinstance(peer, Node))])
            wanted = [urn for urn in urns if urn not in known]
            found = load(wanted)
            known |= {urn: found.get(urn) for urn in wanted}
        return known[self.urn]

    def entity(self) -> Entity | None:
        """The stored entity, without its large aspects."""
        return self.read("small", lambda urns: self.services.get_entities(urns, self.request.small_aspects))

    def aspect(self, name: str) -> Json | None:
        if self.spec is None or name not in self.spec.aspects:
            return None
        if name in _LARGE_ASPECTS:
            entity = self.read(name, lambda urns: self.services.get_entities(urns, [name]))
        else:
            entity = self.entity()
        return entity.aspects[name].value() if entity and name in entity.aspects else None

    def field(self, aspect: str, name: str) -> Any:
        return (self.aspect(aspect) or {}).get(name)
