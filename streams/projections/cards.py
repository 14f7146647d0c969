"""How an entity is named wherever the web page mentions it."""

from msgspec import Struct

from streams.errors import Refusal
from streams.model.columns import column_name
from streams.model.platforms import PLATFORM_PREFIX, platform_of
from streams.model.records import Entity
from streams.model.registry import Model
from streams.model.schema import Json
from streams.model.urn import SYSTEM_ACTOR, Urn, parse_urn
from streams.projections.documents import display_name


class Card(Struct, kw_only=True):
    urn: str
    type: str
    name: str
    # The name in its URN, where that says more.
    path: str | None = None
    # A URN here; `service.cards` puts the platform's name in its place.
    platform: str | None = None
    environment: str | None = None
    subtype: str | None = None
    exists: bool = False
    removed: bool = False
    deprecated: bool = False


def card_aspects(model: Model) -> set[str]:
    """Those that can hold a name or a badge. A schema or a lineage, which can be large, is not read."""
    names = {name for entity in model.entities.values() for name in entity.aspects}
    naming = {name for name in names if name.endswith(("Key", "Info", "Properties"))}
    return naming | {"status", "subTypes", "deprecation", "dataPlatformInstance"}


def card_of(model: Model, urn: str, entity: Entity | None) -> Card:
    """With no entity, it says what the URN alone does."""
    try:
        parsed = parse_urn(urn)
    except Refusal:
        return Card(urn=urn, type="", name=urn)
    values = entity.values() if entity else {}
    is_placed = len(parsed.parts) == 3 and parsed.parts[0].startswith(PLATFORM_PREFIX)
    own_name = _name_in(parsed, is_placed)
    name = display_name(model, entity) if entity and parsed.type != "schemaField" else own_name
    if name == parsed.parts[-1] and not _states_name(values, name):
        name = own_name
    # The model does not mark a platform's display name as its name.
    name = values.get("dataPlatformInfo", {}).get("displayName") or name
    return Card(
        urn=urn,
        type=parsed.type,
        name="System" if urn == SYSTEM_ACTOR else name,
        path=own_name if is_placed and own_name != name else None,
        platform=platform_of(urn, values.get("dataPlatformInstance")),
        environment=parsed.parts[2] if is_placed else None,
        subtype=next(iter(values.get("subTypes", {}).get("typeNames", ())), None),
        exists=entity is not None,
        removed=bool(values.get("status", {}).get("removed")),
        deprecated=bool(values.get("deprecation", {}).get("deprecated")),
    )


def _states_name(values: dict[str, Json], name: str) -> bool:
    return any(value.get("name") == name for value in values.values())


def _name_in(urn: Urn, is_placed: bool) -> str:
    if is_placed or (urn.type == "dataFlow" and len(urn.parts) == 3):
        return urn.parts[1]
    return column_name(urn.parts[-1])
