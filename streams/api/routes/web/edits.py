"""What the web page's editors offer, and the edits for which GraphQL has no mutation."""

from typing import Literal

from fastapi import APIRouter

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Message
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader, LimitedWriter, Proposer
from streams.errors import BadRequest
from streams.model.curation import Target
from streams.model.queries.search import SearchRequest
from streams.model.urns.urn import entity_type_of
from streams.projections.views import labels
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter(prefix="/api/web")

_MAX_ENTITIES, _CHOICES, _MOST_USED, _DEFINITIONS = 1_000, 8, 1_000, 1_000
_ASPECTS = ("globalTags", "glossaryTerms", "ownership", "domains", "deprecation", "structuredProperties")
# The entity types of each kind of label, and its field in the search index.
_KINDS = {
    "tags": (["tag"], "tags"),
    "terms": (["glossaryTerm"], "glossaryTerms"),
    "owners": (["corpuser", "corpGroup"], "owners"),
    "domains": (["domain"], "domains"),
}


class Selection(Message):
    urns: list[str]
    apart: bool = False


class Description(Message):
    urn: str
    text: str
    seen: str
    column: str | None = None
    apart: bool = False


class Change(Message):
    urn: str
    aspect: str
    version: int
    time: int


@router.post("/labels")
def current_labels(services: LimitedReader, body: BodyAs[Selection]) -> JsonReply:
    """Gives the labels of the entities and their siblings, each with all that store it."""
    if len(body.urns) > _MAX_ENTITIES:
        raise BadRequest(f"{_MAX_ENTITIES} entities can be edited at once, and these are {len(body.urns)}")
    specs = dict(targets.readable(services, urn) for urn in body.urns)
    groups = {urn: [urn] for urn in specs} if body.apart else services.groups_of(specs)
    members = {member for group in groups.values() for member in group}
    values = {urn: entity.values() for urn, entity in services.get_entities(members, _ASPECTS).items()}
    tags, terms, owners = labels.tags_of(values), labels.terms_of(values), labels.owners_of(values)
    domains, deprecations = labels.domains_of(values), labels.deprecations_of(values)
    types = services.list_urns("ownershipType", 0, _DEFINITIONS)[1]
    named = [it.urn for each in (tags, terms, domains) for it in each] + [it.urn for it in owners]
    replacements = [it["replacement"] for it in deprecations.values() if "replacement" in it]
    return records_reply(
        groups=groups,
        writable=[urn for urn in members if services.authorizer.can_write(urn)],
        aspects={urn: [name for name in _ASPECTS if name in spec.aspects] for urn, spec in specs.items()},
        tags=tags,
        terms=terms,
        owners=owners,
        domains=domains,
        deprecations=deprecations,
        structured_properties=labels.structured_properties_of(values),
        ownership_types=types,
        summaries=services.summaries_of([*named, *types, *replacements, *(it.type_urn for it in owners)]),
    )


@router.get("/choices")
def choices(
    services: LimitedReader, kind: Literal["tags", "terms", "owners", "domains"], q: str = ""
) -> JsonReply:
    """Suggests labels whose names have the text, and those that were only mentioned too."""
    types, field = _KINDS[kind]
    asked = SearchRequest(text=q or "*", types=types, count=_CHOICES)
    stored = [hit.urn for hit in (services.autocomplete(asked) if q else services.search(asked).hits)]
    used = [urn for urn in _most_used(services, field) if q.casefold() in urn.split(":", 3)[-1].casefold()]
    urns = [*stored, *used[:_CHOICES]] if q else [*used[:_CHOICES], *stored]
    found = [
        it
        for it in services.summaries_of(urns).values()
        # A stored one is matched by its name, and not by an id in its URN.
        if not it.removed and it.type in types and (it.urn in stored or q.casefold() in it.name.casefold())
    ]
    found.sort(key=lambda it: it.name.casefold() != q.casefold())
    return records_reply(results=found[:_CHOICES])


@router.get("/property-definitions")
def property_definitions(services: LimitedReader, urn: str) -> JsonReply:
    """Gives the definitions of the structured properties that the entity's type can have."""
    urns = services.list_urns("structuredProperty", 0, _DEFINITIONS)[1]
    results = [
        definition | {"urn": each}
        for each, entity in services.get_entities(urns, ["propertyDefinition", "status"]).items()
        if (definition := entity.values().get("propertyDefinition"))
        and not entity.values().get("status", {}).get("removed")
        and entity_type_of(urn).lower() in map(_type_name, definition["entityTypes"])
    ]
    return records_reply(results=results)


@router.post("/description")
def describe(services: LimitedWriter, body: BodyAs[Description]) -> JsonReply:
    """Replaces a description. It is refused if that is no longer the one that was `seen`."""
    urn, _ = targets.readable(services, body.urn)
    services.redescribe(Target(urn, body.column), body.text, body.seen, body.apart)
    return records_reply()


@router.post("/undo")
def undo(services: Proposer, body: BodyAs[Change]) -> JsonReply:
    services.undo(targets.readable(services, body.urn)[0], body.aspect, body.version, body.time)
    return records_reply()


def _most_used(services: GuardedServices, field: str) -> list[str]:
    facets = services.search(SearchRequest(count=0, facets=[field], max_facet_values=_MOST_USED)).facets
    return [each.value for facet in facets for each in facet.values]


def _type_name(type_urn: str) -> str:
    return type_urn.rpartition(":")[2].removeprefix("datahub.").lower()
