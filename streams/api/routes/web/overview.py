"""An entity's overview, and what belongs to it."""

from fastapi import APIRouter
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.model.urns.columns import column_id, entity_of, split_column
from streams.projections.views.places import can_name_entity

router = APIRouter(prefix="/api/web")


@router.get("/entity")
def entity(services: LimitedReader, urn: str, apart: bool = False) -> JsonReply:
    """Gives the entity's profile. `unlinked` lists the URNs in it for which the caller would get no page."""
    urn, _ = targets.readable(services, urn)
    found = asdict(services.profile_of(urn, apart))
    mentions, known = found.pop("mentions"), found.pop("known")
    summaries = services.summaries_of([urn, *map(entity_of, mentions)])
    summaries |= services.summaries_of(set(summaries[urn].siblings) - summaries.keys())

    def has_page(each: str) -> bool:
        is_found = summaries[each].exists or each in known
        return is_found and services.authorizer.can_read(each) and can_name_entity(services.model, each)

    columns = {each: (it[0], column_id(it[1])) for each in mentions if (it := split_column(each))}
    return records_reply(
        urn=urn,
        **found,
        summaries=summaries,
        mentioned_columns=columns,
        writable=[each for each in found["group"] if services.authorizer.can_write(each)],
        unlinked=sorted(each for each in summaries if each != urn and not has_page(each)),
    )


@router.get("/members")
def members(services: LimitedReader, urn: str, after: str | None = None, apart: bool = False) -> JsonReply:
    page, following = services.members_of(targets.readable(services, urn)[0], after, apart)
    summaries = services.summaries_of(member for _, member in page)
    results = [asdict(summaries[member]) | {"heading": heading} for heading, member in page]
    return records_reply(results=results, has_more=following is not None, after=following)
