"""Names the URNs that a page mentions, and says which of them can be links."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from streams.model.urns.columns import column_id, entity_of, split_column
from streams.projections.views.places import can_name_entity, is_named_only
from streams.projections.views.summary import Summary
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.summaries import summaries_of


class Mentions(Struct, frozen=True):
    """What `web/overview/mentions.js` takes."""

    summaries: dict[str, Summary]
    unlinked: list[str]  # those for which the caller would get no page
    mentioned_columns: dict[str, tuple[str, str]]  # each one's table and identity


def mentions_of(
    backend: Backend,
    authorizer: Authorizer,
    urns: Iterable[str | None],
    known: Collection[str] = (),
    subject: str | None = None,
) -> Mentions:
    """The `known` have a page even if not stored. The page's `subject` is named with its siblings."""
    given = set(filter(None, urns))
    summaries = summaries_of(backend, authorizer, filter(None, (subject, *map(entity_of, given))))
    if subject:
        summaries |= summaries_of(backend, authorizer, set(summaries[subject].siblings) - summaries.keys())

    def has_page(urn: str) -> bool:
        is_found = summaries[urn].exists or urn in known or is_named_only(urn)
        return is_found and authorizer.can_read(urn) and can_name_entity(backend.model, urn)

    return Mentions(
        summaries,
        sorted(urn for urn in summaries if urn != subject and not has_page(urn)),
        {urn: (it[0], column_id(it[1])) for urn in given if (it := split_column(urn))},
    )
