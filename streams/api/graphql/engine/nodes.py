"""The entities of a reply, and what one request has read for them.

Entities at the same place in a reply are peers. What one of them needs is read for all, so the number of
queries follows from the shape of the query, and not from the number of results.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from streams.api.graphql.engine.limits import Budget
from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.urns.urn import entity_type_of, parse_urn
from streams.projections.views.siblings import SIBLINGS
from streams.service.auth.guarded_services import GuardedServices

T = TypeVar("T")

# Each of these is read only when it is asked for. All the others are read together.
_LARGE_ASPECTS = frozenset(
    {"schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "lineageProvenance", "dataJobInputOutput"}
    | {"viewProperties", "inputFields", "dataTransformLogic", "notebookContent"}
    | {"assertionHealth", "incidentsSummary"}
    | {"semanticContent", "semanticText", "serviceDefinition", "dataHubExecutionRequestResult"}
)


class Request:
    """One GraphQL request: its caller's services, what it has read, and how much work it has caused."""

    def __init__(self, services: GuardedServices, field_names: frozenset[str]) -> None:
        self.services = services
        self.field_names = field_names
        self.budget = Budget()
        # Holds for the field that is being run and for those below it. The executor then sets it back.
        self.separate_siblings: bool | None = None
        # What has been read: by what was asked, then by URN.
        self.known: dict[Hashable, dict[str, Any]] = defaultdict(dict)

    def nodes(self, urns: Iterable[str]) -> list["Node"]:
        """Makes entities that are each other's peers."""
        urns = list(urns)
        peers = tuple(dict.fromkeys(urns))
        made = {urn: Node(self, urn, peers) for urn in peers}
        return [made[urn] for urn in urns]

    def groups(self, urns: Iterable[str]) -> dict[str, list["Node"]]:
        """Gives each entity's `Node.group`. The members of all the groups are each other's peers."""
        nodes = self.nodes(urns)
        paired = [] if self.separate_siblings else [it.urn for it in nodes if it.field(SIBLINGS, SIBLINGS)]
        groups = {it.urn: [it.urn] for it in nodes} | (self.services.groups_of(paired) if paired else {})
        members = {it.urn: it for it in self.nodes({urn: None for each in groups.values() for urn in each})}
        return {urn: [members[it] for it in group] for urn, group in groups.items()}

    @cached_property
    def small_aspects(self) -> tuple[str, ...]:
        return tuple(name for name in self.services.model.aspects if name not in _LARGE_ASPECTS)


class Node:
    """An entity, which need not exist."""

    def __init__(self, request: Request, urn: str, peers: Sequence[str]) -> None:
        self.request = request
        self.services = request.services
        self.urn = urn
        self._peers = peers
        self.spec = request.services.model.find_entity(entity_type_of(urn))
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
            self.request.budget.count_read()
            wanted = [urn for urn in self._peers if urn not in known]
            found = load(wanted)
            known |= {urn: found.get(urn) for urn in wanted}
        return known[self.urn]

    def group(self) -> list["Node"]:
        """The entities whose facts this one shows: itself and its siblings, unless they were asked apart."""
        if self.request.separate_siblings or self.spec is None or SIBLINGS not in self.spec.aspects:
            return [self]
        return self.read("group", self.request.groups) or [self]

    def entity(self) -> Entity | None:
        """The stored entity, without its large aspects."""
        return self.read("small", lambda urns: self.services.get_entities(urns, self.request.small_aspects))

    def aspect(self, name: str) -> Json | None:
        """An aspect's value. It is parsed once a request, so do not change it."""
        if self.spec is None or name not in self.spec.aspects:
            return None
        parsed: dict[str, Json | None] = self.request.known["parsed", name]
        if self.urn not in parsed:
            if name in _LARGE_ASPECTS:
                entity = self.read(name, lambda urns: self.services.get_entities(urns, [name]))
            else:
                entity = self.entity()
            parsed[self.urn] = entity.aspects[name].value() if entity and name in entity.aspects else None
        return parsed[self.urn]

    def field(self, aspect: str, name: str) -> Any:
        return (self.aspect(aspect) or {}).get(name)
