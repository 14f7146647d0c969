"""The derived `browsePathsV2`: an entity's containers, or else the parts of its name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import orjson

from streams.errors import Refusal
from streams.model.identity import identify, key_of
from streams.model.ledger import Ledger
from streams.model.records import Entity, Origin
from streams.model.registry import EntitySpec
from streams.model.schema import Json
from streams.rules.builtins import name_delimiter
from streams.rules.catalogue import Catalogue
from streams.rules.derived import derive

PATH = "browsePathsV2"
MAX_CONTAINERS = 64
# What a path depends on, of the entity and of each container above it.
PLACING_ASPECTS = ("container", "containerKey", "status")


def browse_path(catalogue: Catalogue, entity: EntitySpec, key: Json, containers: Sequence[str] = ()) -> Json:
    """`containers` begins with the outermost."""
    parents = [*containers, key["flow"]] if entity.name == "dataJob" else containers
    if parents:
        return {"path": [{"id": urn, "urn": urn} for urn in parents]}
    return {"path": (entity.name == "dataset" and _from_name(catalogue, key)) or [{"id": "Default"}]}


def outdated_paths(ledger: Ledger) -> set[str]:
    """The entities whose derived path, or whose descendants' paths, a transaction may have made wrong."""
    outdated = set(ledger.outdated_paths)
    for change in ledger.changes:
        if change.entity_type == "container":
            if change.aspect in PLACING_ASPECTS:
                outdated.add(change.urn)
        elif change.aspect == "container":
            path = ledger.aspects.get((change.urn, PATH))
            if path is None or path.is_default:
                outdated.add(change.urn)
    return outdated


def follow_containers(catalogue: Catalogue, urn: str, placings: Mapping[str, Entity]) -> None:
    """Derives the entity's path again. `placings` has its `PLACING_ASPECTS`, and those of its containers."""
    stored = catalogue.aspect(urn, PATH)
    if stored and stored.is_default:
        entity = identify(catalogue.model, urn)[1]
        path = browse_path(catalogue, entity, key_of(urn, entity), _containers(urn, placings))
        with suppress(Refusal):  # too long for a message, so the old path stays
            derive(catalogue, urn, PATH, path, Origin(), {})


def container_of(entity: Entity | None) -> str | None:
    stored = entity.aspects.get("container") if entity else None
    return str(stored.value()["container"]) if stored else None


def _containers(urn: str, placings: Mapping[str, Entity]) -> list[str]:
    """Outermost first. One that is only mentioned counts, and a deleted one does not."""
    chain = [urn]
    while len(chain) <= MAX_CONTAINERS:
        parent = container_of(placings.get(chain[-1]))
        if parent is None or parent in chain:
            break
        chain.append(parent)
    return [each for each in reversed(chain[1:]) if each not in placings or not _is_deleted(placings[each])]


def _is_deleted(container: Entity) -> bool:
    status = container.aspects.get("status")
    return not container.aspects or bool(status and status.value().get("removed"))


def _from_name(catalogue: Catalogue, key: Json) -> list[Json]:
    pieces = [piece for piece in key["name"].split(_delimiter(catalogue, key["platform"])) if piece]
    path = [{"id": piece} for piece in pieces[:-1]]
    if path and catalogue.exists(instance := f"urn:li:dataPlatformInstance:({key['platform']},{pieces[0]})"):
        path[0] = {"id": instance, "urn": instance}
    return path


def _delimiter(catalogue: Catalogue, platform: str) -> str:
    info = catalogue.aspect(platform, "dataPlatformInfo")
    return (info and _delimiter_in(info.json)) or name_delimiter(platform)


@lru_cache(maxsize=32)
def _delimiter_in(platform_info: bytes) -> str:
    return str(orjson.loads(platform_info).get("datasetNameDelimiter") or "")
