"""Finds what tells apart entities of one type and name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from streams.projections.views.summary import Summary

_BETWEEN_IDS = re.compile(r"urn:li:\w+:|[(),]")
_GUID = re.compile(r"[0-9a-f-]{32,36}")
_GUID_SHOWN = 8


def qualify(summaries: Iterable[Summary]) -> None:
    """Sets the `qualifiers` of each that shares its type and name with another of these."""
    namesakes = defaultdict(list)
    for summary in summaries:
        namesakes[summary.type, summary.name].append(summary)
    for same in namesakes.values():
        if len(same) > 1:
            _tell_apart(same)


def _tell_apart(same: Sequence[Summary]) -> None:
    """Takes a fact that no other has, or else all that differ, with the URN's ids if those are not enough."""
    facts = {it.urn: (it.platform, it.context, it.environment, it.path, it.subtype) for it in same}
    having = Counter(fact for each in facts.values() for fact in enumerate(each))
    alike = Counter(facts.values())
    ids = _own_ids([urn for urn, each in facts.items() if alike[each] > 1])
    for summary in same:
        counted = [(fact, having[at, fact]) for at, fact in enumerate(facts[summary.urn]) if fact]
        own = [fact for fact, count in counted if count == 1]
        differing = [fact for fact, count in counted if count < len(same)]
        own_ids = [it for it in ids.get(summary.urn, ()) if it != summary.name]
        summary.qualifiers = own[:1] or differing + own_ids


def _own_ids(urns: Sequence[str]) -> dict[str, list[str]]:
    """The parts of each URN that not all have. A GUID is cut short, unless another begins alike."""
    ids = {urn: list(dict.fromkeys(filter(None, _BETWEEN_IDS.split(urn)))) for urn in urns}
    having = Counter(part for parts in ids.values() for part in parts)
    beginnings = Counter(part[:_GUID_SHOWN] for part in having)

    def shown(part: str) -> str:
        return part[:_GUID_SHOWN] if _GUID.fullmatch(part) and beginnings[part[:_GUID_SHOWN]] == 1 else part

    return {urn: [shown(it) for it in parts if having[it] < len(urns)] for urn, parts in ids.items()}
