"""An entity's overview, and what belongs to it."""

from fastapi import APIRouter
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader

router = APIRouter(prefix="/api/web")


@router.get("/entity")
def entity(services: LimitedReader, urn: str, apart: bool = False) -> JsonReply:
    urn, _ = targets.readable(services, urn)
    found = asdict(services.profile_of(urn, apart))
    mentions = services.mentions_of(found.pop("mentions"), found.pop("known"), urn)
    writable = [each for each in found["group"] if services.authorizer.can_write(each)]
    return records_reply(urn=urn, **found, **asdict(mentions), writable=writable)


@router.get("/members")
def members(services: LimitedReader, urn: str, after: str | None = None, apart: bool = False) -> JsonReply:
    page, following = services.members_of(targets.readable(services, urn)[0], after, apart)
    summaries = services.summaries_of(member for _, member in page)
    results = [asdict(summaries[member]) | {"heading": heading} for heading, member in page]
    return records_reply(results=results, has_more=following is not None, after=following)
