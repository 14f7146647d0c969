"""Pages of search results a second, each with its owners and tags, from one API process of a side."""

import time
from itertools import cycle

import orjson

from benchmarks import http_load
from benchmarks.rig import RunDoesNotCount
from benchmarks.sides import SideStack
from benchmarks.workload import PLATFORM
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Proposal, propose

_TABLES, _PAGE, _PEOPLE, _TAGS = 1000, 100, 40, 25
_QUERY = """query ($start: Int) {
  searchAcrossEntities(input: {types: [DATASET], query: "*", start: $start, count: 100}) {
    total
    searchResults { entity { urn type ... on Dataset {
      properties { name description }
      platform { name }
      ownership { owners { type owner { ... on CorpUser { urn properties { displayName } } } } }
      tags { tags { tag { urn properties { name } } } }
    } } }
  }
}"""


def catalogue() -> list[Proposal]:
    """Tables with two owners and two tags each, among which those repeat."""
    proposals = [
        *(
            propose(_user(n), "corpUserInfo", {"active": True, "displayName": f"User {n}"})
            for n in range(_PEOPLE)
        ),
        *(propose(_tag(n), "tagProperties", {"name": f"Tag {n}"}) for n in range(_TAGS)),
    ]
    for number in range(_TABLES):
        urn, (people, tags) = _table(number), _labels(number)
        owners = [{"owner": _user(n), "type": "TECHNICAL_OWNER"} for n in people]
        proposals += [
            propose(urn, "datasetProperties", _properties(number)),
            propose(urn, "status", {"removed": False}),
            propose(urn, "subTypes", {"typeNames": ["Table"]}),
            propose(urn, "ownership", {"owners": owners}),
            propose(urn, "globalTags", {"tags": [{"tag": _tag(n)} for n in tags]}),
        ]
    return proposals


def page_rate(stack: SideStack, seconds: float) -> float:
    """Asks for the catalogue's pages in turn, and checks every result."""
    bodies = (orjson.dumps({"query": _QUERY, "variables": {"start": at}}) for at in range(0, _TABLES, _PAGE))
    requests = cycle([http_load.post("/api/graphql", body, None) for body in bodies])
    started = time.perf_counter()
    answers = http_load.exchange(stack.backend.settings.api_port, requests, seconds)
    rate = len(answers) / (time.perf_counter() - started)
    expected = {_table(number): _result(number) for number in range(_TABLES)}
    for body in {body for _, body in answers}:
        page = (orjson.loads(body).get("data") or {}).get("searchAcrossEntities") or {}
        found = {each["entity"]["urn"]: each["entity"] for each in page.get("searchResults", ())}
        if (page.get("total"), len(found)) != (_TABLES, _PAGE) or not found.items() <= expected.items():
            raise RunDoesNotCount(f"a page was answered {body[:1000]!r}")
    return rate


def _result(number: int) -> Json:
    people, tags = _labels(number)
    owners = [
        {"type": "TECHNICAL_OWNER", "owner": {"urn": _user(n), "properties": {"displayName": f"User {n}"}}}
        for n in people
    ]
    return {
        "urn": _table(number),
        "type": "DATASET",
        "properties": _properties(number),
        "platform": {"name": "snowflake"},
        "ownership": {"owners": owners},
        "tags": {"tags": [{"tag": {"urn": _tag(n), "properties": {"name": f"Tag {n}"}}} for n in tags]},
    }


def _labels(number: int) -> tuple[list[int], list[int]]:
    return [number % _PEOPLE, (number + 7) % _PEOPLE], [number % _TAGS, (number + 3) % _TAGS]


def _properties(number: int) -> Json:
    return {"name": f"orders_{number}", "description": "The orders of each day, by region and channel."}


def _table(number: int) -> str:
    return f"urn:li:dataset:({PLATFORM},sales.orders_{number},PROD)"


def _user(number: int) -> str:
    return f"urn:li:corpuser:user_{number}"


def _tag(number: int) -> str:
    return f"urn:li:tag:tag_{number}"
