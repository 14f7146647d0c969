"""The index's fields and settings. The model fixes them: no document can add a field."""

from functools import cache

from streams.config.search import SearchSettings
from streams.model.registry import Model
from streams.model.schema import Json
from streams.projections.documents import RUN_IDS
from streams.projections.search_fields import Kind, Tier, search_fields
from streams.projections.shares import CREATED

_KINDS: dict[Kind, Json] = {
    Kind.KEYWORD: {"type": "keyword"},
    Kind.BULKY: {"type": "keyword", "doc_values": False},
    # Holds times in milliseconds, and any count, exactly.
    Kind.NUMBER: {"type": "double"},
}
# Ranking uses no statistics, so the norms would go unread.
_WORDS = {"type": "text", "analyzer": "whitespace", "norms": False}
_OWN_FIELDS: Json = {
    "urn": _KINDS[Kind.KEYWORD],
    "type": _KINDS[Kind.KEYWORD],
    "label": {"type": "keyword", "index": False, "doc_values": False},
    "label_key": _KINDS[Kind.KEYWORD],
    "label_length": {"type": "integer", "index": False},
    "exact": _KINDS[Kind.BULKY],
    **{tier.value: _WORDS for tier in Tier},
    RUN_IDS: _KINDS[Kind.BULKY],
    CREATED: _KINDS[Kind.NUMBER],
    "properties": {
        "type": "nested",
        "properties": {
            "key": _KINDS[Kind.KEYWORD],
            "text": _KINDS[Kind.KEYWORD],
            "number": _KINDS[Kind.NUMBER],
        },
    },
}


@cache
def mapping(model: Model) -> Json:
    fields = dict(_OWN_FIELDS)
    for aspect in model.aspects.values():
        for field in search_fields(aspect):
            fields[field.indexed_as] = _KINDS[field.kind]
            for derived in filter(None, (field.count_name, field.modified_name)):
                fields[Kind.NUMBER.of(derived)] = _KINDS[Kind.NUMBER]
    return {"dynamic": "strict", "properties": fields}


def index_settings(settings: SearchSettings) -> Json:
    replicas = settings.search_replicas
    return {
        "number_of_shards": settings.search_shards,
        **({"auto_expand_replicas": "0-1"} if replicas is None else {"number_of_replicas": replicas}),
        "mapping.total_fields.limit": 10_000,
        "mapping.nested_objects.limit": 100_000,
        # We hide documents and do not delete them. A remembered delete by hand would only block the repair.
        "gc_deletes": "0s",
    }
