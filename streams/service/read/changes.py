"""Reads the history that the web page shows: of an entity and its siblings, in sentences."""

from msgspec import Struct

from streams.model.urns.identity import identify
from streams.projections.views import timeline
from streams.projections.views.changes import Sentence, lineage_changes, masked_difference, sentences_of
from streams.projections.views.differences import Difference
from streams.projections.views.timeline import Version
from streams.rules.curation.undo import why_not_undone
from streams.rules.lineage.provenance import PROVENANCE
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_versions
from streams.service.read.siblings import group_or_alone

_FIRST: list[Sentence] = [["First recorded"]]
_SENTENCES, _DIFFERENCES = 6, 200


class Change(Struct, frozen=True, kw_only=True):
    """A version of an aspect, with its first sentences and differences. It holds no credential."""

    urn: str  # the sibling that has the version
    aspect: str
    version: int
    time: int
    actor: str
    run_id: str
    pipeline: str | None
    earlier_pruned: bool
    sentences: list[Sentence]
    unsaid: int
    differences: list[Difference]
    changes: int  # how many differences there are in all
    # Whether it is an edit of a kind that can be undone, and the caller could have made it.
    may_undo: bool


def changes(
    backend: Backend, authorizer: Authorizer, urn: str, limit: int, apart: bool = False
) -> list[Change]:
    """The newest versions of the aspects of the entity's group, or with `apart` of its own."""
    group = group_or_alone(backend, authorizer, urn, apart)
    found = [each for member in group for each in _changes_of(backend, authorizer, member, limit)]
    return sorted(found, key=lambda each: -each.time)[:limit]


def _changes_of(backend: Backend, authorizer: Authorizer, urn: str, limit: int) -> list[Change]:
    versions, key = get_versions(backend, urn, None), identify(backend.model, urn)[1].key.name
    kept = {(aspect, it.version): it for aspect, each in versions.items() for it in each}

    def change(version: Version) -> Change:
        aspect, after = version.aspect, version.value
        stored, previous = kept[aspect, version.version], kept.get((aspect, version.version - 1))
        before = previous.value() if previous else after if version.earlier_pruned else {}
        said = _FIRST if aspect == key else sentences_of(aspect, before, after, version.summary)
        if aspect == PROVENANCE:
            links = [link for each in lineage_changes(before, after) for link in each]
            may = all(
                authorizer.can_edit_lineage(end) for it in links for end in (it.upstream, it.downstream)
            )
        else:
            may = authorizer.can_write(urn)
        return Change(
            urn=urn,
            aspect=aspect,
            version=version.version,
            time=version.time,
            actor=version.actor,
            run_id=version.run_id,
            pipeline=stored.system_metadata.get("pipelineName"),
            earlier_pruned=version.earlier_pruned,
            sentences=said[:_SENTENCES],
            unsaid=len(said[_SENTENCES:]),
            differences=[masked_difference(aspect, after, it) for it in version.differences[:_DIFFERENCES]],
            changes=len(version.differences),
            may_undo=may and not why_not_undone(aspect, stored, previous),
        )

    return list(map(change, timeline.history(backend.model, urn, versions, limit)))
