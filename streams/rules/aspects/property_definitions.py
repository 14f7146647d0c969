"""Checks what a structured property's definition says, and how it changes."""

import re
from collections.abc import Iterator

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.rules.proposals.draft import Draft

_VERSION = re.compile(r"[0-9]{14}")
_SHOWING = ("showInSearchFilters", "showInAssetSummary", "showAsAssetBadge", "showInColumnsTable")
# Programs look for these words of DataHub's.
_REMOVED = "Cannot mutate a soft deleted Structured Property Definition; restore it first"


def check_definition(draft: Draft) -> None:
    definition, previous = draft.value, draft.previous()
    if definition != previous:
        for problem in _problems(draft, definition, previous):
            raise Refusal(Cause.BROKEN_RULE, problem)
    draft.require(definition["valueType"], "valueType")
    for field in ("entityTypes", "allowedPlatforms"):
        for urn in definition.get(field, ()):
            draft.require(urn, field)
    for urn in allowed_types(definition):
        draft.require(urn, "typeQualifier.allowedTypes")


def check_settings(draft: Draft) -> None:
    if draft.state.is_removed(draft.urn) and draft.value != draft.previous():
        raise Refusal(Cause.BROKEN_RULE, _REMOVED)
    if draft.value.get("isHidden") and (shown := [flag for flag in _SHOWING if draft.value.get(flag)]):
        raise Refusal(Cause.BROKEN_RULE, f"{shown[0]}: it cannot be true while isHidden is")


def allowed_types(definition: Json) -> list[str]:
    return list(definition.get("typeQualifier", {}).get("allowedTypes", ()))


def allowed_values(definition: Json) -> set[str | float]:
    """The values that a definition lists. It is empty when any value is allowed."""
    return {value for each in definition.get("allowedValues", ()) for value in each["value"].values()}


def is_single(definition: Json) -> bool:
    return bool(definition.get("cardinality", "SINGLE") == "SINGLE")


def _problems(draft: Draft, new: Json, old: Json | None) -> Iterator[str]:
    if draft.state.is_removed(draft.urn):
        yield _REMOVED
    if " " in draft.urn or " " in new["qualifiedName"]:
        yield "qualifiedName: neither it nor the property's id may hold a space"
    if "version" in new and not _VERSION.fullmatch(new["version"]):
        yield f"version: {quoted(new['version'])} is not 14 digits, such as 20260131120000"
    if old is None:
        return
    if new["qualifiedName"] != old["qualifiedName"]:
        yield f"qualifiedName: it is {quoted(old['qualifiedName'])}, and cannot change"
    if new.get("version", "") <= old.get("version", ""):
        yield from (f"{change} needs a greater version" for change in _breaking_changes(new, old))


def _breaking_changes(new: Json, old: Json) -> Iterator[str]:
    if new["valueType"] != old["valueType"]:
        yield "valueType: changing it"
    if is_single(new) and not is_single(old):
        yield "cardinality: changing MULTIPLE to SINGLE"
    allowed, allowed_before = allowed_values(new), allowed_values(old)
    if allowed and not (allowed_before and allowed_before <= allowed):
        yield "allowedValues: allowing fewer values"
