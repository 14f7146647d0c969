"""Checks each step's targets and what its edits name, and hands each edit to its rule."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial

from streams.errors import Cause, Refusal
from streams.model import curation as edits
from streams.model.curation import Edit, Step, Target
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.identity import UrnRule, check_mention, identify
from streams.rules.curation import (
    columns,
    descriptions,
    forms,
    labels,
    memberships,
    stages,
    trees,
    undo,
    values,
    versions,
)
from streams.rules.curation.changes import Changes, refusal
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState


def privilege_for(steps: Sequence[Step]) -> Privilege:
    """What the steps need over their entities. Raises `ValueError` if they differ in that."""
    deletes = {isinstance(edit, edits.SetRemoved) for step in steps for edit in step.edits}
    if len(deletes) > 1:
        raise ValueError("a soft delete cannot share a transaction with other edits")
    return Privilege.DELETE if any(deletes) else Privilege.WRITE


def apply_steps(
    state: EntityState, steps: Sequence[Step], origin: Origin, mentioned: Collection[str] = ()
) -> list[str]:
    """Makes the edits, and returns the entities of the targets that have no `column`.

    An edit that changes nothing writes nothing. What is `mentioned` can be added without being stored.
    Raises `Refusal` or `Forbidden`.
    """
    changes = Changes(state, origin, privilege_for(steps), mentioned)
    edited = [urn for step in steps for urn in _apply_step(changes, step)]
    changes.save()
    return edited


def _apply_step(changes: Changes, step: Step) -> list[str]:
    for target in step.targets:
        check_mention(changes.state.model, target.urn, UrnRule(step.types))
        if step.exists is False and changes.state.exists(target.urn):
            raise Refusal(Cause.ALREADY_EXISTS, f"{quoted(target.urn)} already exists")
    # What is removed need not exist: it may have been deleted since.
    for urn, types in dict.fromkeys(each for edit in step.edits for each in added_by(edit)):
        changes.require_named(urn, *types)

    @cache
    def entity_of(target: Target) -> str:
        return columns.entity_of_target(changes, target) if step.exists else target.urn

    whole = [entity_of(target) for target in step.targets if target.column is None]
    by_table: dict[str, list[str]] = {}
    for target in step.targets:
        if target.column is not None:
            by_table.setdefault(target.urn, []).append(target.column)
    for edit in step.edits:
        if isinstance(edit, edits.Redescribe):
            holders = [it for target in step.targets for it in descriptions.targets_of(changes, target, edit)]
            _apply_step(changes, Step(holders, [edits.Describe(edit.text)]))
        elif isinstance(edit, edits.Relabel | edits.Describe):
            _apply(changes, whole, edit)
            for table, names in by_table.items():
                columns.edit_in_schema(changes, table, names, edit)
        else:
            _apply(changes, list(map(entity_of, step.targets)), edit)
    return whole


def added_by(edit: Edit) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The URNs that the edit adds, each with the entity types that it may have."""
    match edit:
        case edits.Require():
            yield from ((urn, edit.types) for urn in edit.urns)
        case edits.Relabel():
            yield from ((urn, (edit.kind.entity_type,)) for urn in edit.add)
        case edits.ChangeOwners(replace=False):
            yield from ((role.owner, ("corpuser", "corpGroup")) for role in edit.add)
            yield from ((role.type_urn, ("ownershipType",)) for role in edit.add if role.type_urn)
        case edits.SetDomain(domain=str(domain)):
            yield domain, ("domain",)


def _apply(changes: Changes, urns: list[str], edit: Edit) -> None:
    match edit:
        case edits.Require():
            if both := set(urns).intersection(edit.urns):
                raise refusal(f"{quoted(min(both))} cannot refer to itself")
        case edits.SetRemoved():
            trees.set_removed(changes, urns, edit)
        case edits.ChangeProducts():
            memberships.change_products(changes, urns, edit)
        case edits.AssignForm():
            forms.assign(changes, urns, edit.form)
        case _:
            for urn in urns:
                _apply_to(changes, urn, edit)


def _apply_to(changes: Changes, urn: str, edit: Edit) -> None:
    stamp, entity = changes.stamp, identify(changes.state.model, urn)[1]
    change: Callable[[str, Callable[[Json], Json]], None] = partial(changes.change, urn)
    match edit:
        case edits.SetFields():
            change(edit.aspect, partial(values.with_fields, edit, stamp))
        case edits.ChangeItems():
            change(edit.aspect, partial(values.with_items, edit, stamp))
        case edits.ChangeItem():
            change(edit.aspect, partial(values.with_item, edit, stamp))
        case edits.Patch():
            patch = propose(
                urn, edit.aspect, edit.patch, ChangeType.PATCH, edit.system_metadata, edit.headers
            )
            apply_or_raise(changes.state, patch, changes.origin)
        case edits.Replace():
            apply_or_raise(changes.state, propose(urn, edit.aspect, edit.value), changes.origin)
        case edits.Relabel() if entity.name == "businessAttribute":
            relabel = partial(labels.relabelled, edit, stamp)
            change("businessAttributeInfo", partial(values.at_path, [edit.kind.aspect], relabel))
        case edits.Relabel():
            change(edit.kind.aspect, partial(labels.relabelled, edit, stamp))
        case edits.ChangeOwners():
            change("ownership", partial(labels.with_owners, edit))
        case edits.SetDomain():
            change("domains", partial(labels.with_domain, edit.domain))
        case edits.Describe() if location := edits.description_location(entity):
            _apply_to(changes, urn, edits.SetFields(location[0], {location[1]: edit.text}))
        case edits.Describe():
            change("documentation", partial(labels.documented, edit.text))
        case edits.Rename() if location := edits.NAMED_IN.get(entity.name):
            _apply_to(changes, urn, edits.SetFields(location[0], {location[1]: edit.name}))
        case edits.Rename():
            raise refusal(f"a {entity.name} cannot be renamed")
        case edits.Revert():
            undo.revert(changes, urn, edit)
        case edits.Move():
            trees.move(changes, urn, edit.parent)
        case edits.SetStage():
            stages.set_stage(changes, urn, edit.stage)
        case edits.ChangeMembers():
            memberships.change_members(changes, urn, edit)
        case edits.LinkVersion():
            versions.link(changes, urn, edit)
        case edits.UnlinkVersion():
            versions.unlink(changes, urn, edit.version_set)
        case edits.AnswerPrompt():
            forms.answer(changes, urn, edit)
        case edits.VerifyForm():
            forms.verify(changes, urn, edit.form)
