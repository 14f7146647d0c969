"""The two edits that only the web page makes: a description that was seen first, and an undo."""

from streams.errors import BadRequest, NotFound
from streams.model.curation import Redescribe, Revert, Target
from streams.model.privileges import Privilege
from streams.model.urns.identity import identify
from streams.projections.views.changes import lineage_changes
from streams.rules.curation.undo import why_not_undone
from streams.rules.lineage.provenance import PROVENANCE
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.curation.edits import curate
from streams.service.curation.lineage_edits import edit_lineage
from streams.service.read.entities import get_versions
from streams.service.read.siblings import group_or_alone


def redescribe(
    backend: Backend, authorizer: Authorizer, target: Target, text: str, seen: str, apart: bool = False
) -> None:
    """Replaces the description that the page of the target's group shows, if that is still `seen`."""
    group = group_or_alone(backend, authorizer, target.urn, apart)
    curate(backend, authorizer, [target], Redescribe(text, seen, group))


def undo(backend: Backend, authorizer: Authorizer, urn: str, aspect: str, version: int, time: int) -> None:
    """Takes back a version's changes, as a new one. `time` tells it from one that a rollback removed."""
    aspect = identify(backend.model, authorizer.readable(urn))[1].aspect(aspect).name
    kept = get_versions(backend, urn, [aspect]).get(aspect, [])
    by_number = {each.version: each for each in kept}
    stored, previous = by_number.get(version), by_number.get(version - 1)
    if stored is None or stored.written // 1000 != time:
        raise NotFound("that version is no longer kept")
    if reason := why_not_undone(aspect, stored, previous):
        raise BadRequest(reason)
    before = previous.value() if previous else {}
    if aspect != PROVENANCE:
        edit = Revert(aspect, before, stored.value(), previous.system_metadata if previous else {})
        curate(backend, authorizer, [Target(urn)], edit)
        return
    added, removed = lineage_changes(before, stored.value())
    ends = [end for link in (*added, *removed) for end in (link.upstream, link.downstream)]
    origin = authorizer.origin(Privilege.EDIT_LINEAGE, ends)
    if not edit_lineage(
        backend, removed, added, origin, lambda it: authorizer.require(Privilege.EDIT_LINEAGE, [it])
    ):
        raise BadRequest("it has been taken back already")
