"""Counts how many of some siblings repeat a group, without reading them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streams.model.metamodel.schema import Json
from streams.projections.search.sibling_groups import SIBLING_GROUP
from streams.search.query.clauses import any_of
from streams.search.query.requests import Searches

# Among more siblings than these, an exact count takes too much memory on one shard, and time on several.
MAX_SAMPLED = 200_000
MAX_BUCKETED = 20_000
# What one search counts. The engines allow it 65,535 buckets, and test each sibling against each part.
_SIBLINGS_AT_ONCE, _PARTS_AT_ONCE = 60_000, 20
_HIGHEST_PRECISION = 40_000


class Part(NamedTuple):
    """The siblings among a search's matches that meet a clause."""

    clause: Json
    size: int


def count_repeats(searches: Searches, siblings: Json, parts: Sequence[Part], shards: int) -> list[int]:
    """Counts for each part those that are not the first of their group. The same siblings give the same."""
    bodies = [
        {
            "query": {"bool": {"filter": [siblings, any_of(part.clause for part in batch.values())]}},
            "size": 0,
            "track_total_hits": False,
            "aggs": {
                name: {"filter": part.clause, "aggs": {"groups": _groups(part.size, shards)}}
                for name, part in batch.items()
            },
        }
        for batch in _batches(parts)
    ]
    found = {name: it for reply in searches.send_each(bodies) for name, it in reply["aggregations"].items()}
    return [_repeats(found[str(place)]) for place in range(len(parts))]


def _batches(parts: Sequence[Part]) -> Iterator[dict[str, Part]]:
    batch: dict[str, Part] = {}
    for place, part in enumerate(parts):
        size = part.size + sum(each.size for each in batch.values())
        if len(batch) == _PARTS_AT_ONCE or (batch and size > _SIBLINGS_AT_ONCE):
            yield batch
            batch = {}
        batch[str(place)] = part
    yield batch


def _groups(size: int, shards: int) -> Json:
    field = {"field": SIBLING_GROUP}
    if shards == 1 and size <= MAX_SAMPLED:
        # It keeps one of each group on each shard, ten times as fast as buckets. It needs some inner count.
        sampler = field | {"max_docs_per_value": 1, "shard_size": size}
        return {"diversified_sampler": sampler, "aggs": {"kept": {"value_count": field}}}
    if size <= MAX_BUCKETED:
        return {"terms": field | {"min_doc_count": 2, "size": size, "shard_size": size}}
    # An estimate at any size: it gives 19,999 for some 20,000 keys.
    return {"cardinality": field | {"precision_threshold": _HIGHEST_PRECISION}}


def _repeats(part: Json) -> int:
    groups = part["groups"]
    if "buckets" in groups:
        return sum(bucket["doc_count"] - 1 for bucket in groups["buckets"])
    return max(int(part["doc_count"] - groups.get("kept", groups)["value"]), 0)
