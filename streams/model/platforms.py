"""Which data platform an entity is on."""

from streams.errors import Refusal
from streams.model.schema import Json
from streams.model.urn import parse_urn

PLATFORM_PREFIX = "urn:li:dataPlatform:"

_NAMED_AFTER_A_TOOL = frozenset({"chart", "dashboard", "dataFlow", "dataProcess", "notebook"})
_PART_OF_ANOTHER = frozenset({"dataJob", "schemaField"})


def platform_of(urn: str, platform_instance: Json | None = None) -> str | None:
    """The platform that the URN names, or else the one in the entity's `dataPlatformInstance` aspect."""
    return _named_in(urn) or (platform_instance or {}).get("platform")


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
