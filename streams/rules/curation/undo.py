"""Takes back what one version of an aspect changed, and keeps all that has changed since."""

from streams.errors import Cause, Refusal
from streams.model.curation import Revert
from streams.model.pipeline.records import StoredAspect
from streams.projections.views.changes import lineage_changes
from streams.projections.views.curated_items import (
    SINGLE,
    changed_keys,
    is_editable_only,
    items_of,
    with_items,
)
from streams.rules.aspects.manual_edits import marks_in, marks_of
from streams.rules.curation.changes import Changes
from streams.rules.lineage.claims import is_in_a_run
from streams.rules.lineage.provenance import PROVENANCE


def why_not_undone(aspect: str, stored: StoredAspect, previous: StoredAspect | None) -> str | None:
    """The reason why a version is not an edit that can be undone, if there is one."""
    if is_in_a_run(stored.system_metadata):
        return "an ingestion made this change; edit the value, or roll the run back"
    if previous is None and stored.version > 1:
        return "the version before this one is no longer kept"
    before, after = previous.value() if previous else {}, stored.value()
    keys = changed_keys(items_of(aspect, before), items_of(aspect, after))
    if previous is None and not is_editable_only(aspect) and any(key.kind == "name" for key in keys):
        return "this change created the entity; delete it instead"
    is_edit = any(lineage_changes(before, after)) if aspect == PROVENANCE else keys
    return None if is_edit else "this change is to nothing that can be edited here"


def revert(changes: Changes, urn: str, edit: Revert) -> None:
    """Refuses if one of those items has changed again. One that was an ingestion's is that again."""
    aspect = edit.aspect
    before, after = items_of(aspect, edit.before), items_of(aspect, edit.after)
    now, keys = items_of(aspect, changes.value(urn, aspect)), changed_keys(before, after)
    if set(keys).isdisjoint(changed_keys(before, now)):
        raise Refusal(Cause.CONDITION_FAILED, "it has been taken back already")
    since = changed_keys(after, now)
    if since if aspect in SINGLE else not set(since).isdisjoint(keys):
        raise Refusal(Cause.CONDITION_FAILED, "a later change is to the same thing; undo that one first")
    changes.change(urn, aspect, lambda old: with_items(aspect, old, {key: before.get(key) for key in keys}))
    changes.unmark(urn, aspect, marks_of(keys) - marks_in(edit.metadata_before))
