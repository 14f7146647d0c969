"""The derived `browsePathsV2`: an entity's containers, or else the parts of its name."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from streams.errors import Refusal
from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Change, Origin, is_removed
from streams.model.pipeline.write_set import WriteSet
from streams.model.urns.identity import identify, key_of
from streams.rules.builtins.entities import name_delimiter
from streams.rules.derived.values import derive, derived_proposal
from streams.rules.entity_state import EntityState
from streams.rules.proposals.side_effects import note_refused

PATH = "browsePathsV2"
MAX_CONTAINERS = 64


class PathNode(NamedTuple):
    """What a browse path depends on in one entity: its container, and whether it is deleted."""

    container: str | None
    is_deleted: bool


def browse_path(state: EntityState, entity: EntitySpec, key: Json, containers: Sequence[str] = ()) -> Json:
    """The `browsePathsV2` of an entity with this key, in these containers, the outermost first."""
    parents = [*containers, key["flow"]] if entity.name == "dataJob" else containers
    if parents:
        return {"path": [{"id": urn, "urn": urn} for urn in parents]}
    return {"path": (entity.name == "dataset" and _from_name(state, key)) or [{"id": "Default"}]}


def outdated_paths(writes: WriteSet) -> set[str]:
    """The entities whose derived path, or whose descendants' paths, a transaction may have made wrong."""
    outdated = set(writes.outdated_paths)
    for change in writes.changes:
        if change.entity_type == "container":
            if _moves_or_deletes(change):
                outdated.add(change.urn)
        elif change.aspect == "container":
            path = writes.aspects.get((change.urn, PATH))
            if path is None or path.is_default:
                outdated.add(change.urn)
    return outdated


def follow_containers(state: EntityState, urn: str, nodes: Mapping[str, PathNode]) -> None:
    """Derives the entity's path again. `nodes` has its own, and those of its containers that exist."""
    stored = state.aspect(urn, PATH)
    if stored and stored.is_default:
        entity = identify(state.model, urn)[1]
        path = browse_path(state, entity, key_of(urn, entity), _containers(urn, nodes))
        try:
            derive(state, urn, PATH, path, Origin(), {})
        except Refusal as refusal:  # it is too long, so the old path stays
            proposal = derived_proposal(state, urn, PATH, path, {})
            note_refused(state, proposal, Origin(), refusal, "a change of its containers")


def path_node_of(exists: bool, container: bytes | None, status: bytes | None) -> PathNode:
    """Reads an entity's `PathNode` from the JSON of these two aspects."""
    return PathNode(
        orjson.loads(container)["container"] if container else None, not exists or is_removed(status)
    )


def _moves_or_deletes(change: Change) -> bool:
    """Whether a change to a container alters paths. Its creation does not: a mention counts already."""
    if change.aspect == "status":
        return is_removed(change.json) != is_removed(change.previous_json)
    return change.aspect == "container" or (change.aspect == "containerKey" and change.json is None)


def _containers(urn: str, nodes: Mapping[str, PathNode]) -> list[str]:
    """The containers above an entity, outermost first. A mentioned one counts, and a deleted one does not."""
    chain, node = {urn: False}, nodes.get(urn)  # whether each is shown
    while node and (parent := node.container) and parent not in chain and len(chain) <= MAX_CONTAINERS:
        node = nodes.get(parent)
        chain[parent] = not (node and node.is_deleted)
    return [each for each in reversed(chain) if chain[each]]


def _from_name(state: EntityState, key: Json) -> list[Json]:
    pieces = [piece for piece in key["name"].split(_delimiter(state, key["platform"])) if piece]
    path = [{"id": piece} for piece in pieces[:-1]]
    if path and state.exists(instance := f"urn:li:dataPlatformInstance:({key['platform']},{pieces[0]})"):
        path[0] = {"id": instance, "urn": instance}
    return path


def _delimiter(state: EntityState, platform: str) -> str:
    info = state.aspect(platform, "dataPlatformInfo")
    return (info and _delimiter_in(info.json)) or name_delimiter(platform)


@lru_cache(maxsize=32)
def _delimiter_in(platform_info: bytes) -> str:
    return str(orjson.loads(platform_info).get("datasetNameDelimiter") or "")
