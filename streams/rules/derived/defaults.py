"""Creates an entity: writes its key and its default aspects."""

from collections.abc import Iterable

from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin
from streams.model.urns.identity import identify, key_of
from streams.model.urns.platforms import platform_of
from streams.model.validation.validator import canonical_json
from streams.rules.derived.browse_paths import PATH, browse_path
from streams.rules.derived.health import summarise
from streams.rules.derived.products import join_products
from streams.rules.derived.values import DEFAULT_ASPECTS, derive
from streams.rules.entity_state import EntityState
from streams.rules.proposals.system_metadata import run_of


def create_entity(state: EntityState, urn: str, entity: EntitySpec, origin: Origin, given: Json) -> None:
    """Writes a new entity's key and default aspects. `given` is the system metadata of its first write."""
    key = key_of(urn, entity)
    if "schemaVersion" in given:
        given = {name: item for name, item in given.items() if name != "schemaVersion"}
    state.put(urn, entity.key.name, canonical_json(key), given, origin)
    _add_defaults(state, urn, entity, key, DEFAULT_ASPECTS, origin, given)
    if urn in state.writes.subjects or urn in state.writes.erased:  # what names it came first
        summarise(state, urn)
        join_products(state, urn)


def add_missing_defaults(
    state: EntityState, urn: str, origin: Origin, given: Json, names: Iterable[str] = DEFAULT_ASPECTS
) -> None:
    """Gives an existing entity the default aspects that it lacks, under the run that `given` names."""
    entity = identify(state.model, urn)[1]
    if PATH in _add_defaults(state, urn, entity, key_of(urn, entity), names, origin, run_of(given)):
        state.writes.outdated_paths.add(urn)


def correct_platform(state: EntityState, urn: str) -> None:
    """Derives the entity's `dataPlatformInstance` again, if it has a derived one."""
    if state.aspect(urn, "dataPlatformInstance") and (value := _platform_instance(urn)):
        derive(state, urn, "dataPlatformInstance", value, Origin(), {})


def _add_defaults(
    state: EntityState,
    urn: str,
    entity: EntitySpec,
    key: Json,
    names: Iterable[str],
    origin: Origin,
    given: Json,
) -> list[str]:
    added = []
    for name in names:
        if name not in entity.aspects or state.aspect(urn, name):
            continue
        if value := browse_path(state, entity, key) if name == PATH else _platform_instance(urn):
            state.put(urn, name, canonical_json(value), given, origin, is_default=True)
            added.append(name)
    return added


def _platform_instance(urn: str) -> Json | None:
    platform = platform_of(urn)
    return {"platform": platform} if platform else None
