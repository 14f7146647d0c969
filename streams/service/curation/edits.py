"""Applies people's edits of entities, and creates those that they curate."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from streams.errors import BadRequest
from streams.model.curation import MAX_TARGETS, Edit, Move, SetFields, Step, Target, other_entities
from streams.model.metamodel.schema import Json
from streams.model.urns.identity import identify
from streams.rules.curation.apply import added_by, apply_steps, privilege_for
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.curation.mentions import only_mentioned
from streams.service.curation.shared_labels import check_removals
from streams.service.indexing.indexed_edits import edit_and_index

# Of the edits as JSON, counted once for each target: about what the transaction adds to the entities.
MAX_EDIT_BYTES = 32 * 2**20


def curate(
    backend: Backend,
    authorizer: Authorizer,
    targets: Sequence[Target],
    *edits: Edit,
    types: tuple[str, ...] = (),
) -> list[str]:
    """Makes the same edits to each of the targets, which must exist. See `curate_in_steps`."""
    return curate_in_steps(backend, authorizer, [Step(targets, edits, types)])


def create(
    backend: Backend,
    authorizer: Authorizer,
    urn: str,
    aspect: str,
    value: Json,
    parent: str | None,
    *edits: Edit,
) -> str:
    """Creates an entity and returns its URN. Refuses one that exists, and a parent that does not."""
    first: list[Edit] = [SetFields(aspect, value), *([] if parent is None else [Move(parent)])]
    return curate_in_steps(backend, authorizer, [Step([Target(urn)], [*first, *edits], exists=False)])[0]


def curate_in_steps(backend: Backend, authorizer: Authorizer, steps: Sequence[Step]) -> list[str]:
    """Makes all of the edits or none. Their entities are locked meanwhile, so edits made at once all stay.

    Returns the entity of each target that has no `column`. A column's URN may come back in another spelling.
    """
    others = [urn for step in steps for edit in step.edits for urn in other_entities(edit)]
    _check_size(steps, others)

    def stored(urn: str) -> str:
        return identify(backend.model, urn)[0]

    steps = [replace(it, targets=[Target(stored(to.urn), to.column) for to in it.targets]) for it in steps]
    urns = sorted({*map(stored, others), *(target.urn for step in steps for target in step.targets)})
    origin = authorizer.origin(privilege_for(steps), urns)
    for step in steps:
        check_removals(backend, authorizer, step)
    mentioned = only_mentioned(backend, authorizer, steps)
    return edit_and_index(backend, urns, lambda state: apply_steps(state, steps, origin, mentioned))


def _check_size(steps: Sequence[Step], others: Sequence[str]) -> None:
    added = {each for step in steps for edit in step.edits for each in added_by(edit)}
    if (count := max(len(others), len(added), sum(len(step.targets) for step in steps))) > MAX_TARGETS:
        raise BadRequest(f"one edit can have {MAX_TARGETS} resources, and this has {count}")
    size = sum(len(step.targets) * len(msgspec.json.encode(step.edits, enc_hook=repr)) for step in steps)
    if size > MAX_EDIT_BYTES:
        raise BadRequest(f"one edit can add {MAX_EDIT_BYTES} bytes to its resources, and this adds {size}")
