"""Finds the data platform that an entity is on."""

from streams.errors import Refusal
from streams.model.urns.urn import parse_urn

PLATFORM_PREFIX = "urn:li:dataPlatform:"

_NAMED_AFTER_A_TOOL = frozenset({"chart", "dashboard", "dataFlow", "dataProcess", "notebook"})
_PART_OF_ANOTHER = frozenset({"dataJob", "schemaField"})


def platform_of(urn: str, stated: str | None = None) -> str | None:
    """An entity's platform. `stated` is the one in its `dataPlatformInstance`, which search filters by.

    A platform's URN within the entity's own comes first, then the stated one, then the tool in its URN.
    """
    named = _named_in(urn)
    return named if named and named in urn else stated or named


def _named_in(urn: str) -> str | None:
    try:
        _, entity_type, parts = parse_urn(urn)
    except Refusal:
        return None
    if entity_type in _PART_OF_ANOTHER:
        return _named_in(parts[0])
    if entity_type == "dataProcess" and len(parts) > 1:
        parts = parts[1:]  # its name comes before its orchestrator
    if parts[0].startswith(PLATFORM_PREFIX):
        return parts[0]
    # DataHub lower-cases a tool's name too.
    return PLATFORM_PREFIX + parts[0].lower() if entity_type in _NAMED_AFTER_A_TOOL else None
