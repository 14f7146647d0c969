"""An entity's summary: the name and badges shown wherever the web page mentions it."""

from msgspec import Struct

from streams.errors import Refusal
from streams.model.metamodel.registry import Model
from streams.model.urns.platforms import platform_of
from streams.model.urns.urn import parse_urn
from streams.projections.health import health
from streams.projections.search.display_names import DEFINITIONS, display_name, name_locations
from streams.projections.views.places import PARENT_ASPECTS, parent_of
from streams.projections.views.siblings import GROUP_ASPECTS, Group, merged_aspect

_PEOPLE = ("corpuser", "corpGroup")


class Summary(Struct, kw_only=True):
    urn: str
    type: str
    name: str
    # The name in its URN, where that says more.
    path: str | None = None
    # Where it is, such as a job's flow or a term's group. The summaries service names its `holders_of`.
    context: str | None = None
    # What tells it from others of its type and name in one reply.
    qualifiers: list[str] = []
    # A URN here; the summaries service puts the platform's name in its place.
    platform: str | None = None
    environment: str | None = None
    subtype: str | None = None
    exists: bool = False
    removed: bool = False
    # These three are those of its whole group of siblings.
    deprecated: bool = False
    failing_tests: int = 0
    open_incidents: int = 0
    # The group's other members, primary ones first, and their platforms, which are named like `platform`.
    siblings: list[str] = []
    sibling_platforms: list[str] = []


def naming_aspects(model: Model) -> set[str]:
    aspects = {entity.key.name for entity in model.entities.values()}
    aspects |= {aspect for aspect, _ in DEFINITIONS.values()}
    return aspects | {aspect for entity in model.entities.values() for aspect, _ in name_locations(entity)}


def summary_aspects(model: Model) -> set[str]:
    """The aspects that can hold a name or a badge. A schema or a lineage, which can be large, is not read."""
    badges = {"subTypes", "deprecation", "dataPlatformInstance", *GROUP_ASPECTS, *health.OWN_ASPECTS}
    return naming_aspects(model) | badges | PARENT_ASPECTS


def summary_of(model: Model, urn: str, group: Group) -> Summary:
    """Summarises an entity from its own and its siblings' aspects or, if it is not stored, from its URN."""
    try:
        parsed = parse_urn(urn)
    except Refusal:
        return Summary(urn=urn, type="", name=urn)
    members = {member: entity.values() for member, entity in group.items()}
    values, siblings = members.get(urn, {}), [member for member in members if member != urn]
    spec = model.find_entity(parsed.type)
    environment = dict(zip(spec.key.record.fields if spec else (), parsed.parts, strict=False)).get("origin")
    name, own_name = display_name(model, urn, values.get), display_name(model, urn)
    return Summary(
        urn=urn,
        type=parsed.type,
        name=name,
        path=own_name if (environment or parsed.type in _PEOPLE) and own_name != name else None,
        platform=_platform(urn, values),
        environment=environment,
        subtype=next(iter(values.get("subTypes", {}).get("typeNames", ())), None),
        exists=urn in group,
        removed=bool(values.get("status", {}).get("removed")),
        deprecated=bool((merged_aspect(urn, group, "deprecation") or {}).get("deprecated")),
        failing_tests=len(health.failing_assertions(list(members.values()))),
        open_incidents=len(health.active_incidents(list(members.values()))),
        siblings=siblings,
        sibling_platforms=[it for member in siblings if (it := _platform(member, members[member]))],
    )


def holders_of(summary: Summary, values: health.Values) -> list[str]:
    """The platform instance and the parent that it is in. A dataset's URN names both already."""
    if summary.type in ("dataset", ""):
        return []
    instance = values.get("dataPlatformInstance", {}).get("instance")
    return [it for it in (instance, parent_of(summary.urn, values)) if it and it != summary.urn]


def _platform(urn: str, values: health.Values) -> str | None:
    return platform_of(urn, values.get("dataPlatformInstance", {}).get("platform"))
