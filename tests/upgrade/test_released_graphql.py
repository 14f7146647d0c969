"""What a release's GraphQL served can still be asked for, but for the changes that CHANGELOG.md names."""

import subprocess
import sys

import pytest
from graphql import build_schema, get_named_type, is_leaf_type, is_required_argument

from streams.api.graphql.schema import schema_of
from tests.support.releases import RELEASES, install_release

pytestmark = pytest.mark.upgrade

PRINT_SCHEMA = """
import graphql, streams.api.graphql.schema as schema, streams.model.loading as loading
print(graphql.print_schema(schema.schema_of(loading.load_model())))
"""
_UNNAMED = (
    "Chart",
    "Container",
    "Dashboard",
    "DataFlow",
    "DataJob",
    "MLFeature",
    "MLFeatureTable",
    "MLModel",
    "MLModelGroup",
    "MLPrimaryKey",
)
ALWAYS_NULL = {
    *(f"{name}EditableProperties.name" for name in _UNNAMED),
    *(f"{name}.externalUrl" for name in ("DomainProperties", "GlossaryNodeProperties", "OwnershipTypeInfo")),
    *("CorpGroupEditableProperties.displayName", "OwnershipTypeInfo.customProperties"),
    *("DataPlatform.status", "Domain.status"),
}
# Each has an upgrade step.
CHANGED = {
    *(f"{name}.status" for name in ("Entity", "GenericEntity", "OwnerType", "CorpUser")),
    *("EditableProperties", "MLValue", "NamedProperties", "ResolvedAuditStamp.actor"),
}


def broken(old, new, seen):
    """Follows each path of fields from the pair of types, and yields those that no longer lead on."""
    if (old.name, new.name) in seen:
        return
    seen.add((old.name, new.name))
    if is_leaf_type(old) or is_leaf_type(new):
        lost = getattr(old, "values", {}).keys() - getattr(new, "values", {}).keys()
        yield from (f"{new}.{value}" for value in lost)
        return
    yield from broken_members(new.name, getattr(old, "fields", {}), getattr(new, "fields", {}), seen)


def broken_members(where, old, new, seen):
    for name, member in old.items():
        before, after = (get_named_type(it.type) if it else None for it in (member, new.get(name)))
        if after is None or is_leaf_type(before) != is_leaf_type(after):
            yield f"{where}.{name}"
            continue
        yield from broken(before, after, seen)
        if hasattr(member, "args"):
            yield from broken_members(f"{where}.{name}", member.args, new[name].args, seen)
    for name, member in new.items():
        is_input = not hasattr(member, "args")
        if (
            is_input
            and is_required_argument(member)
            and not (name in old and is_required_argument(old[name]))
        ):
            yield f"{where}.{name}"


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_a_releases_names_keep_working(commit, model, tmp_path):
    command = [sys.executable, "-c", PRINT_SCHEMA]
    old = build_schema(subprocess.check_output(command, env=install_release(commit, tmp_path), text=True))
    new, seen = schema_of(model), set()
    names = [name for name in old.type_map if not name.startswith("__")]
    found = {name for name in names if name not in new.type_map}
    for name in set(names) - found:
        found.update(broken(old.type_map[name], new.type_map[name], seen))
    assert found == ALWAYS_NULL | CHANGED
