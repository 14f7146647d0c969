"""Makes a mutation's resolver from a function that reads its input as edits."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from streams.api.graphql.engine.nodes import Request
from streams.errors import BadRequest
from streams.model.curation import ChangeOwners, Edit, OwnerRole, Target
from streams.model.metamodel.schema import Json
from streams.model.urns.urn import SYSTEM_ACTOR, escape_part, make_urn

ReadEdits: TypeAlias = Callable[[Json], Sequence[Edit]]
Mutation: TypeAlias = Callable[[Request, Json], Any]

# The names under which inputs give what they edit.
_TARGETS = ("resources", "resourceUrns", "urns", "entityUrns", "resourceUrn", "entityUrn", "groupUrn", "urn")


def editing(read_edits: ReadEdits, *types: str) -> Mutation:
    """Edits each resource of the input, and answers true."""

    def mutate(request: Request, given: Json) -> bool:
        request.services.curate(_targets(given), *read_edits(given), types=types)
        return True

    return mutate


def updating(read_edits: ReadEdits, *types: str) -> Mutation:
    """Edits one entity, and answers with it."""
    return lambda request, given: request.services.curate(_targets(given), *read_edits(given), types=types)[0]


def creating(
    entity_type: str,
    aspect: str,
    read_value: Callable[[Json], Json],
    read_edits: ReadEdits = lambda _: (),
    parent: str = "",
    owned: bool = False,
) -> Mutation:
    """Creates an entity with its main aspect, and answers with it. `parent` is the input's name for that."""

    def mutate(request: Request, given: Json) -> str:
        urn = make_urn(entity_type, escape_part(given.get("id") or str(uuid4())))
        owners = _first_owners(request, given) if owned else []
        value, edits = read_value(given), read_edits(given)
        return request.services.create(urn, aspect, value, given.get(parent), *edits, *owners)

    return mutate


def deleting(*types: str, with_references: bool = True) -> Mutation:
    def mutate(request: Request, given: Json) -> bool:
        request.services.delete_curated(given["urn"], types, given.get("deleteReferences", with_references))
        return True

    return mutate


def picked(given: Json, *names: str, **renamed: str) -> Json:
    """The fields that the input has. A keyword is a stored field's name, and its value the input's."""
    if not given.get("name", "-").strip():
        raise BadRequest("name must not be empty")
    sources = dict(zip(names, names, strict=True)) | renamed
    return {name: given[source] for name, source in sources.items() if source in given}


def named(given: Json) -> Json:
    return picked(given, "name", "description")


def text_map(entries: Sequence[Json]) -> dict[str, str]:
    """Reads a list of `StringMapEntryInput`. An entry with no value is left out."""
    return {entry["key"]: entry["value"] for entry in entries if "value" in entry}


def owner_roles(owners: Sequence[Json], type_urn: str | None = None) -> tuple[OwnerRole, ...]:
    return tuple(
        OwnerRole(
            each["ownerUrn" if "ownerUrn" in each else "owner"],
            each.get("type"),
            each.get("ownershipTypeUrn", type_urn),
        )
        for each in owners
    )


def column_of(given: Json) -> str | None:
    if "subResourceType" in given and not given.get("subResource"):
        raise BadRequest("subResourceType needs a subResource: the path of a column")
    return given.get("subResource") or None


def _targets(given: Json) -> list[Target]:
    resources = next(given[name] for name in _TARGETS if name in given)
    if isinstance(resources, str):
        return [Target(resources, column_of(given))]
    return [
        Target(it) if isinstance(it, str) else Target(it["resourceUrn"], column_of(it)) for it in resources
    ]


def _first_owners(request: Request, given: Json) -> list[Edit]:
    """The owners in the input, or else the creator. While tokens are off, the creator is not known."""
    if given.get("owners"):
        return [ChangeOwners(add=owner_roles(given["owners"]))]
    actor = request.services.authorizer.actor
    if actor == SYSTEM_ACTOR or not given.get("shouldAddCreatorAsOwner", True):
        return []
    return [ChangeOwners(add=(OwnerRole(actor, "TECHNICAL_OWNER"),), replace=True)]
