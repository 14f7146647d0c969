"""Refuses to remove from a dataset a tag, a term or an owner that it shows only through a sibling.

The removal would change nothing and report success, and the dataset would go on showing the label.
"""

from collections.abc import Sequence

from streams.errors import BadRequest
from streams.model.curation import ChangeOwners, Edit, Relabel, Step
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of
from streams.projections.views.siblings import holders_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import groups_of


def check_removals(backend: Backend, authorizer: Authorizer, step: Step) -> None:
    """Raises `BadRequest`, which names the sibling. One that the caller may not read does not count."""
    if not (removed := [each for edit in step.edits for each in _removed_by(edit)]):
        return
    named = {it.urn for it in step.targets if it.column is None and entity_type_of(it.urn) == "dataset"}
    groups = {urn: it for urn, it in groups_of(backend, authorizer, named).items() if len(it) > 1}
    if not groups:
        return
    members = {member for group in groups.values() for member in group}
    entities = get_entities(backend, members, {aspect for aspect, _ in removed})
    for urn, group in sorted(groups.items()):
        for aspect, label in removed:
            holders = holders_of({it: entities[it] for it in group if it in entities}, aspect, label)
            if holders and named.isdisjoint(holders):
                raise BadRequest(
                    f"{quoted(label)} is stored on {holders[0]}, a sibling of {urn}; remove it from there"
                )


def _removed_by(edit: Edit) -> Sequence[tuple[str, str]]:
    """Each aspect and URN that the edit removes."""
    if isinstance(edit, Relabel):
        return [(edit.kind.aspect, urn) for urn in edit.remove]
    return [("ownership", role.owner) for role in edit.remove] if isinstance(edit, ChangeOwners) else ()
