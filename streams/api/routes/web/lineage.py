"""The web page's lineage: the picture, a node's neighbours and columns, and edits."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter
from msgspec import Meta, Struct

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Millis, MillisParam, Text
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedLineageEditor, LimitedReader
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import Direction, Link, View
from streams.model.urns.columns import entity_of
from streams.model.urns.urn import column_urn
from streams.service.auth.guarded_services import GuardedServices
from streams.service.lineage.lineage_map import MAX_COUNTED, MapRequest

router = APIRouter(prefix="/api/web")

_LISTED_NEIGHBOURS = 50
_NAMED_NEIGHBOURS = 5_000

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


class Edge(Struct):
    # Each is an entity's URN, or that and the name of one of its columns.
    upstream: str | tuple[str, str]
    downstream: str | tuple[str, str]

    def link(self) -> Link:
        return Link(
            *(it if isinstance(it, str) else column_urn(*it) for it in (self.upstream, self.downstream))
        )


class Edits(Struct):
    add: list[Edge] = []
    remove: list[Edge] = []


@router.post("/lineage")
def picture(services: LimitedReader, asked: BodyAs[Picture]) -> JsonReply:
    centre, view = _start(services, asked.urn), View(as_of=asked.at)
    pinned, trail, merged = list(asked.pin), None, not asked.separate_siblings
    if asked.column:
        holder = _start(services, asked.column_of or centre)
        trail = services.group_trail(holder, asked.column, view, merged)
        pinned.append(holder)
    hops = {Direction.UPSTREAM: asked.up, Direction.DOWNSTREAM: asked.down}
    expanded = {Direction.UPSTREAM: asked.expand_up, Direction.DOWNSTREAM: asked.expand_down}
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
    named = [*found.nodes, *chain(*found.siblings.values()), *mentioned]
    summaries, not_kept = services.summaries_at(named, asked.at)
    narrowed = any(any(services.narrowed_at(found.nodes, way, view).values()) for way in Direction)
    narrowed = narrowed or (trail is not None and trail.narrowed)
    return records_reply(
        nodes=nodes, edges=edges, trail=trail, narrowed=narrowed, summaries=summaries, not_kept=not_kept
    )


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
    named, _ = services.summaries_at(urns[:_NAMED_NEIGHBOURS] if text else (), at)
    by_name = {summary.urn for summary in named.values() if text in summary.name.casefold()}
    matching = [each for each in urns if each in by_name or text in each.casefold()]
    listed, _ = services.summaries_at(matching[:_LISTED_NEIGHBOURS], at)
    more = not text and len(matching) > MAX_COUNTED
    return records_reply(
        total=MAX_COUNTED if more else len(matching), more=more, results=list(listed.values())
    )


@router.get("/columns")
def columns(services: LimitedReader, urn: str, at: MillisParam = None, apart: bool = False) -> JsonReply:
    """Lists the columns of that time. Where they are not `kept`, these are the oldest that are."""
    found, kept = services.columns_at(targets.readable(services, urn)[0], at, not apart)
    listed = [{"name": it.name, "type": it.type, "stored_on": it.stored_on} for it in found]
    return records_reply(columns=listed, kept=kept)


@router.post("/lineage/edits")
def save_edits(services: LimitedLineageEditor, edits: BodyAs[Edits]) -> JsonReply:
    add, remove = ([edge.link() for edge in edges] for edges in (edits.add, edits.remove))
    changed = services.edit_lineage(add, remove)
    ends = {entity_of(urn) for link in (*add, *remove) for urn in (link.upstream, link.downstream)}
    return records_reply(changed=changed, in_graph=services.graph_is_current(sorted(ends)))


def _start(services: GuardedServices, urn: str) -> str:
    return services.find_start(targets.readable(services, urn)[0], None)


def _edge(edge: Relationship) -> Json:
    return {
        "upstream": edge.upstream,
        "downstream": edge.downstream,
        "via": edge.via,
        "manual": edge.is_manual,
        "actor": edge.created_actor if edge.is_manual else None,
        "time": (edge.is_manual and edge.created_on) or edge.since,
    }
