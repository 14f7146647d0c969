"""Small answers beside a table with very many downstreams, and the lineage of a long chain."""

import io
import json
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from itertools import pairwise
from typing import Any
from zlib import crc32

from benchmarks.small_answers import Case, Site, Subject
from streams.cli.output.lineage_report import print_graph_json
from streams.model.pipeline.records import Origin, propose
from streams.model.queries.lineage import Direction, LineageQuery
from streams.service.backend import Backend
from streams.service.lineage.walks import lineage_graph
from streams.service.write.proposals import write
from tests.support.samples import dataset, upstreams
from tests.support.stack import drain

_PAGE = 10
_BATCH = 2_000
_LEAVES_A_LINK = 20
_SOURCE, _HUB = dataset("warehouse.raw.orders"), dataset("warehouse.core.orders")

# The query of DataHub's documentation, and that of its Python SDK and `datahub lineage`.
_SEARCH = """query ($input: SearchAcrossLineageInput!) { searchAcrossLineage(input: $input) { %s
  searchResults { degree entity { urn type ... on Dataset { name platform { name } } } } } }"""
_SCROLL = """query ($input: ScrollAcrossLineageInput!) { scrollAcrossLineage(input: $input) { nextScrollId
  searchResults { degree paths { path { urn type } }
    entity { urn type ... on Dataset { name platform { name } properties { description } } } } } }"""
_ANY_DEGREE = {"field": "degree", "values": ["1", "2", "3+"]}
_NOT_REMOVED = {"field": "removed", "values": ["true"], "negated": True}
_OF_HUB = """query ($urn: String!) { dataset(urn: $urn) {
  found: %s { %s relationships { type entity { urn type } } } } }"""
_LINEAGE = f"lineage(input: {{direction: DOWNSTREAM, count: {_PAGE}}})"
_RELATIONSHIPS = f'relationships(input: {{types: ["DownstreamOf"], direction: INCOMING, count: {_PAGE}}})'


def _leaf(number: int) -> str:
    """The order of these URNs is not the order in which they are written."""
    return dataset(f"warehouse.marts.report_{crc32(str(number).encode()):010}")


@cache
def _leaves(size: int) -> list[str]:
    return sorted(map(_leaf, range(size)))


def _chain(size: int) -> list[str]:
    return [dataset(f"warehouse.steps.step_{number}") for number in range(size // _LEAVES_A_LINK + 1)]


def _build(backend: Backend, size: int) -> None:
    links = [(_SOURCE, _HUB), *((_HUB, _leaf(number)) for number in range(size)), *pairwise(_chain(size))]
    proposals = [propose(_SOURCE, "status", {"removed": False})]
    proposals += [propose(below, "upstreamLineage", upstreams(above)) for above, below in links]
    for start in range(0, len(proposals), _BATCH):
        write(backend, proposals[start : start + _BATCH], Origin())
        drain(backend, "graph", "search")


def _first(count: int = _PAGE) -> Callable[[Site, list[str]], bool]:
    return lambda site, urns: urns == _leaves(site.size)[:count]


def _first_with_total(site: Site, answer: tuple[list[str], int]) -> bool:
    return answer == (_leaves(site.size)[:_PAGE], site.size)


def _picture(urn: Callable[[Site], str]) -> Callable[[Site], Any]:
    return lambda site: site.post("/api/web/lineage", urn=urn(site))


def _shows(leaves: slice) -> Callable[[Site, Any], bool]:
    def is_right(site: Site, picture: Any) -> bool:
        drawn = _leaves(site.size)[leaves]
        nodes = {node["urn"]: node for node in picture["nodes"]}
        edges = {(edge["upstream"], edge["downstream"]) for edge in picture["edges"]}
        rest, hub = site.size - len(drawn), nodes[_HUB]["down"]
        return (
            nodes.keys() == {_SOURCE, _HUB, *drawn}
            and edges == {(_SOURCE, _HUB), *((_HUB, leaf) for leaf in drawn)}
            and (0 < hub["hidden"] < rest if hub["more"] else hub["hidden"] == rest)
        )

    return is_right


def _listed(site: Site) -> list[str]:
    found = site.get("/api/web/neighbours", urn=_HUB, direction="DOWNSTREAM")
    return [each["urn"] for each in found["results"]]


def _of_hub(field: str, total: bool = False) -> Callable[[Site], Any]:
    def ask(site: Site) -> Any:
        found = site.graphql(_OF_HUB % (field, "total" if total else ""), urn=_HUB)["dataset"]["found"]
        urns = [each["entity"]["urn"] for each in found["relationships"]]
        return (urns, found["total"]) if total else urns

    return ask


def _search(total: bool = False) -> Callable[[Site], Any]:
    def ask(site: Site) -> Any:
        given = {
            "urn": _HUB,
            "direction": "DOWNSTREAM",
            "count": _PAGE,
            "orFilters": [{"and": [_ANY_DEGREE]}],
        }
        found = site.graphql(_SEARCH % ("total" if total else ""), input=given)["searchAcrossLineage"]
        urns = [each["entity"]["urn"] for each in found["searchResults"]]
        return (urns, found["total"]) if total else urns

    return ask


def _scroll_two_pages(site: Site) -> list[str]:
    filters = [{"and": [_ANY_DEGREE, _NOT_REMOVED]}]
    given = {"urn": _SOURCE, "direction": "DOWNSTREAM", "count": _PAGE, "orFilters": filters}
    first = site.graphql(_SCROLL, input=given)["scrollAcrossLineage"]
    second = site.graphql(_SCROLL, input=given | {"scrollId": first["nextScrollId"]})["scrollAcrossLineage"]
    return [each["entity"]["urn"] for each in first["searchResults"] + second["searchResults"]]


def _restli(site: Site) -> tuple[list[str], int]:
    found = site.get(
        "/relationships", urn=_HUB, direction="INCOMING", types="List(DownstreamOf)", count=_PAGE
    )
    return [each["entity"] for each in found["relationships"]], found["total"]


def _openapi(site: Site) -> tuple[list[str], int]:
    found = site.get(
        "/openapi/relationships/v1/",
        urn=_HUB,
        direction="INCOMING",
        relationshipTypes="DownstreamOf",
        count=_PAGE,
    )
    return [each["urn"] for each in found["entities"]], found["total"]


def _openapi_scroll(site: Site) -> list[str]:
    found = site.post(f"/openapi/v3/lineage/scroll?direction=DOWNSTREAM&count={_PAGE}", urns=[_HUB])
    return [each["downstream"] for each in found["results"]]


def _chain_json(site: Site) -> bytes:
    """Runs `streams lineage --json --no-paths` without the start of Python, which would hide its time."""
    graph = lineage_graph(site.backend, LineageQuery(_chain(site.size)[0], Direction.DOWNSTREAM))
    printed = io.BytesIO()
    with redirect_stdout(io.TextIOWrapper(printed)):
        print_graph_json(graph, paths=False)
        return printed.getvalue()


def _is_chain(site: Site, text: bytes) -> bool:
    answer, chain = json.loads(text), _chain(site.size)
    edges = {(edge["upstream"], edge["downstream"]) for edge in answer["edges"]}
    return [each["urn"] for each in answer["results"]] == chain[1:] and edges == set(pairwise(chain))


SUBJECTS = [
    Subject(
        2_000,
        _build,
        [
            Case("leaf_picture", _picture(lambda site: _leaves(site.size)[-1]), _shows(slice(-1, None))),
            Case("hub_picture", _picture(lambda _: _HUB), _shows(slice(_PAGE))),
            Case("hub_web_list", _listed, _first(50)),
            Case("hub_lineage", _of_hub(_LINEAGE), _first()),
            Case("hub_relationships", _of_hub(_RELATIONSHIPS), _first()),
            Case("hub_openapi_scroll", _openapi_scroll, _first()),
            Case("hub_search", _search(), _first()),
            Case(
                "hub_search_scroll",
                _scroll_two_pages,
                lambda site, urns: urns == [_HUB, *_leaves(site.size)[: 2 * _PAGE - 1]],
            ),
            Case("chain_json", _chain_json, _is_chain, is_large=True),
            Case("hub_restli", _restli, _first_with_total),
            Case("hub_openapi", _openapi, _first_with_total),
            Case("hub_relationships_total", _of_hub(_RELATIONSHIPS, total=True), _first_with_total),
            # These totals depend on each neighbour's siblings or search document, so they grow with the hub.
            Case("hub_lineage_total", _of_hub(_LINEAGE, total=True), _first_with_total, scans=True),
            Case("hub_search_total", _search(total=True), _first_with_total, scans=True),
        ],
    )
]
