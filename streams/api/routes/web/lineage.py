"""The web page's lineage: the picture, a node's neighbours, impact, and edits."""

from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from msgspec import Meta, Struct

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Millis, MillisParam, Text
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedLineageEditor, LimitedReader
from streams.api.http.spreadsheet import safe_csv
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import Affected, Direction, Link, View
from streams.model.urns.columns import entity_of
from streams.projections.views.summary import Summary
from streams.service.auth.guarded_services import GuardedServices
from streams.service.lineage.lineage_map import MAX_COUNTED, MapRequest

router = APIRouter(prefix="/api/web")

_LISTED_NEIGHBOURS = 50
_NAMED_NEIGHBOURS = 5_000
_LISTED_IMPACT = 2_000
_IMPACT_HEADINGS = (
    "Hops",
    "Name",
    "Type",
    "Platform",
    "Environment",
    "Owners",
    "Columns",
    "URN",
    "Certainty",
)
_CUT_OFF = "The walk stopped at its limit, so there are more than these."
_NARROWED = "This list may be incomplete: the lineage goes on through entities that your token cannot read."

Hops = Annotated[int, Meta(ge=0, le=20)]
Urns = Annotated[list[Text], Meta(max_length=200)]


class Picture(Struct):
    urn: Text
    up: Hops = 2
    down: Hops = 2
    at: Millis | None = None
    expand_up: Urns = []
    expand_down: Urns = []
    pin: Urns = []
    separate_siblings: bool = False
    # A column to follow, and the entity that has it if that is not the centre.
    column: Text | None = None
    column_of: Text | None = None


class Edits(Struct):
    add: list[Link] = []
    remove: list[Link] = []


@router.post("/lineage")
def picture(services: LimitedReader, asked: BodyAs[Picture]) -> JsonReply:
    centre, view = _start(services, asked.urn), View(as_of=asked.at)
    pinned, trail = list(asked.pin), None
    if asked.column:
        holder = _start(services, asked.column_of or centre)
        trail = services.column_trail(holder, asked.column, view)
        pinned.append(holder)
    hops = {Direction.UPSTREAM: asked.up, Direction.DOWNSTREAM: asked.down}
    expanded = {Direction.UPSTREAM: asked.expand_up, Direction.DOWNSTREAM: asked.expand_down}
    merged = not asked.separate_siblings and trail is None  # each sibling has columns of its own
    found = services.map_lineage(MapRequest(centre, hops, expanded, pinned, merged), view, trail)
    can_edit = services.authorizer.can_edit_lineage
    edges = [_edge(edge) for edge in found.edges]
    mentioned = [edge[name] for edge in edges for name in ("actor", "via") if edge[name]]
    nodes = [
        {
            "urn": urn,
            "up": sides[Direction.UPSTREAM],
            "down": sides[Direction.DOWNSTREAM],
            "editable": can_edit(urn),
            "siblings": [{"urn": it, "editable": can_edit(it)} for it in found.siblings.get(urn, ())],
        }
        for urn, sides in found.nodes.items()
    ]
    summaries = services.summaries_of([*found.nodes, *chain(*found.siblings.values()), *mentioned])
    narrowed = any(any(services.narrowed_at(found.nodes, way, view).values()) for way in Direction)
    narrowed = narrowed or (trail is not None and trail.narrowed)
    return records_reply(nodes=nodes, edges=edges, trail=trail, narrowed=narrowed, summaries=summaries)


@router.get("/neighbours")
def neighbours(
    services: LimitedReader,
    urn: str,
    direction: Direction,
    q: str = "",
    at: MillisParam = None,
    separate_siblings: bool = False,
) -> JsonReply:
    """Lists a node's first neighbours whose URN or name holds the text. `more` means too many to count."""
    urn, text = _start(services, urn), q.strip().casefold()
    count = None if text else MAX_COUNTED + 1
    urns = services.drawn_neighbours(urn, direction, View(as_of=at), count, not separate_siblings)
    named = services.summaries_of(urns[:_NAMED_NEIGHBOURS] if text else ())
    by_name = {summary.urn for summary in named.values() if text in summary.name.casefold()}
    matching = [each for each in urns if each in by_name or text in each.casefold()]
    listed = services.summaries_of(matching[:_LISTED_NEIGHBOURS])
    more = not text and len(matching) > MAX_COUNTED
    return records_reply(
        total=MAX_COUNTED if more else len(matching), more=more, results=list(listed.values())
    )


@router.get("/impact")
def get_impact(
    services: LimitedReader,
    urn: str,
    column: str | None = None,
    at: MillisParam = None,
    format: Literal["json", "csv"] = "json",
) -> Response:
    found = services.impact(_start(services, urn, column), View(as_of=at))
    listed = found.affected if format == "csv" else found.affected[:_LISTED_IMPACT]
    owners = (owner.urn for each in listed for owner in each.owners)
    summaries = services.summaries_of([*(each.urn for each in listed), *owners])
    warnings = [note for note, holds in ((_CUT_OFF, found.cut_off), (_NARROWED, found.narrowed)) if holds]
    if format == "csv":
        # A file is passed on without its page, so it must say itself that it is incomplete.
        notes = [("", note) for note in warnings]
        rows = [_IMPACT_HEADINGS, *(_impact_row(each, summaries) for each in listed), *notes]
        return Response(safe_csv(rows), media_type="text/csv")
    return records_reply(total=len(found.affected), warnings=warnings, results=listed, summaries=summaries)


@router.post("/lineage/edits")
def save_edits(services: LimitedLineageEditor, edits: BodyAs[Edits]) -> JsonReply:
    changed = services.edit_lineage(edits.add, edits.remove)
    ends = {
        entity_of(urn) for link in (*edits.add, *edits.remove) for urn in (link.upstream, link.downstream)
    }
    return records_reply(changed=changed, in_graph=services.graph_is_current(sorted(ends)))


def _start(services: GuardedServices, urn: str, column: str | None = None) -> str:
    return services.find_start(targets.readable(services, urn)[0], column)


def _edge(edge: Relationship) -> Json:
    return {
        "upstream": edge.upstream,
        "downstream": edge.downstream,
        "via": edge.via,
        "manual": edge.is_manual,
        "actor": edge.created_actor if edge.is_manual else None,
        "time": (edge.is_manual and edge.created_on) or edge.since,
    }


def _impact_row(affected: Affected, summaries: dict[str, Summary]) -> tuple[object, ...]:
    summary = summaries[affected.urn]
    owners = ", ".join(dict.fromkeys(summaries[owner.urn].name for owner in affected.owners))
    columns = ", ".join(affected.columns)
    about = summary.name, summary.type, summary.platform, summary.environment
    return affected.degree, *about, owners, columns, summary.urn, affected.certainty
