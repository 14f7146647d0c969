"""Gives siblings a shared key, which each works out from its own list alone."""

from collections.abc import Iterable
from hashlib import blake2b

from streams.model.urns.urn import entity_type_of

SIBLING_GROUP = "sibling_group"

_DBT_DATASET = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def group_key(urn: str, listed: Iterable[str]) -> int | None:
    """The key of the entity's group, or None if it lists no sibling of its type.

    It is a hash of one member's URN: the table's if there is a dbt node, since a table's model and source
    list only the table, and else the least. The engines count numbers faster than text.
    """
    members = {urn, *(each for each in listed if entity_type_of(each) == entity_type_of(urn))}
    if len(members) == 1:
        return None
    tables = {each for each in members if not each.startswith(_DBT_DATASET)}
    named_after = urn if urn in tables and tables != members else min(tables or members)
    digest = blake2b(named_after.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
