"""The web page's list of what a change might break, and its CSV."""

from typing import Literal

from fastapi import APIRouter, Response

from streams.api.datahub import targets
from streams.api.http.inputs import MillisParam
from streams.api.http.replies import records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.api.http.spreadsheet import safe_csv
from streams.model.queries.lineage import Affected, View
from streams.model.text import quoted
from streams.projections.views.summary import Summary

router = APIRouter(prefix="/api/web")

_LISTED = 2_000
_HEADINGS = ("Hops", "Name", "Type", "Platform", "Environment", "Owners", "Columns", "URN", "Certainty")
_CUT_OFF = "The walk stopped at its limit, so there are more than these."
_NARROWED = "This list may be incomplete: the lineage goes on through entities that your token cannot read."
_NOT_KEPT = "Some names of that time are no longer kept. The oldest that are kept stand in for them."


@router.get("/impact")
def get_impact(
    services: LimitedReader,
    urn: str,
    column: str | None = None,
    at: MillisParam = None,
    filter: str = "",
    apart: bool = False,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """`filter` keeps the entities that have it in their URN, their name or an owner's name."""
    urn, text = services.find_start(targets.readable(services, urn)[0], None), filter.strip()
    found = services.group_impact(urn, column, View(as_of=at), not apart)
    named = found.affected if text or format == "csv" else found.affected[:_LISTED]
    summaries, not_kept = services.summaries_at(_mentions(named), at)
    matching = [it for it in found.affected if not text or text.casefold() in _text_of(it, summaries)]
    notes = ((_CUT_OFF, found.cut_off), (_NARROWED, found.narrowed), (_NOT_KEPT, not_kept))
    warnings = [note for note, holds in notes if holds]
    if format == "csv":
        # A file is passed on without its page, so it must say itself that it is incomplete.
        if text:
            warnings.append(f"Filtered by {quoted(text)}: {len(matching):,} of {len(found.affected):,}.")
        rows = [_HEADINGS, *(_row(each, summaries) for each in matching), *(("", it) for it in warnings)]
        return Response(safe_csv(rows), media_type="text/csv")
    return records_reply(
        total=len(found.affected),
        matching=len(matching),
        warnings=warnings,
        results=matching[:_LISTED],
        summaries={it: summaries[it] for it in _mentions(matching[:_LISTED])},
    )


def _mentions(affected: list[Affected]) -> list[str]:
    return [urn for each in affected for urn in (each.urn, *(owner.urn for owner in each.owners))]


def _text_of(affected: Affected, summaries: dict[str, Summary]) -> str:
    names = (summaries[urn].name for urn in _mentions([affected]))
    return " ".join((affected.urn, *summaries[affected.urn].siblings, *names)).casefold()


def _row(affected: Affected, summaries: dict[str, Summary]) -> tuple[object, ...]:
    summary = summaries[affected.urn]
    owners = ", ".join(dict.fromkeys(summaries[owner.urn].name for owner in affected.owners))
    columns = ", ".join(affected.columns)
    about = summary.name, summary.type, summary.platform, summary.environment
    return affected.degree, *about, owners, columns, summary.urn, affected.certainty
