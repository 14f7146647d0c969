"""Checks that each column of a schema has a path, and that no two have the same."""

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.rules.proposals.draft import Draft


def check_field_paths(draft: Draft) -> Json | None:
    array = "fields" if draft.aspect == "schemaMetadata" else "editableSchemaFieldInfo"
    paths = [column["fieldPath"] for column in draft.value[array]]
    if "" in paths:
        raise Refusal(Cause.BROKEN_RULE, f"{array}[{paths.index('')}].fieldPath: it must not be empty")
    if len(set(paths)) == len(paths):
        return None
    first_at: dict[str, int] = {}
    for at, path in enumerate(paths):
        # After a patch DataHub keeps the first of the two, and clients rely on that.
        if first_at.setdefault(path, at) != at and not draft.patched:
            reason = f"{array}[{at}].fieldPath: {quoted(path)} is also the path of {array}[{first_at[path]}]"
            raise Refusal(Cause.BROKEN_RULE, reason)
    return draft.value | {array: [draft.value[array][at] for at in first_at.values()]}
