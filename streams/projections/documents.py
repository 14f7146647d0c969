"""An entity's search document: a pure function of its current aspects."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, TypeAlias

from msgspec import Struct

from streams.model.records import NO_RUN, Entity
from streams.model.registry import AspectSpec, EntitySpec, Model
from streams.model.schema import Json
from streams.model.urn import key_parts_of
from streams.projections.search_fields import Kind, Tier, is_searchable
from streams.projections.shares import MAX_VALUE_LENGTH, Share, field_value, share_reader
from streams.projections.words import GAP, fold, name_words, text_words

RUN_IDS = Kind.BULKY.of("runId")

_NAMES, _WORDS = Tier.NAMES.value, Tier.WORDS.value
# Most aspects are small values that many entities repeat, such as a status or a container.
_REPEATED_BYTES = 400
_REPEATED_VALUES = 512

_rank, _name = itemgetter(0), itemgetter(1)

# An aspect's name, JSON, revision and run id. Plain tuples, because a rebuild makes one for every aspect.
SourceAspect: TypeAlias = tuple[str, str | bytes, int, str | None]
_Reader: TypeAlias = Callable[[str | bytes], Share]


class Source(Struct, frozen=True, gc=False):
    """What a document is built from. A deleted entity has no aspects."""

    urn: str
    type: str
    revision: int
    aspects: Sequence[SourceAspect]


def build_document(model: Model, source: Source) -> Json:
    """The order of the aspects does not matter. With none, the document has no `type`, which hides it."""
    entity = model.entities.get(source.type)
    if entity is None or not source.aspects:
        return {"urn": source.urn}
    document, ranked_names, texts = _gather(entity, source)
    key = key_parts_of(source.urn)
    label = _label(ranked_names, key)
    names = dict.fromkeys((label, *map(_name, ranked_names)))
    name_keys = list(map(name_key, names))
    document["label"] = label
    document["label_key"] = name_keys[0]
    document["label_length"] = len(label)
    document["exact"] = _exact_forms(name_keys)
    document[_NAMES] = GAP.join(map(name_words, _not_contained(names)))
    document[_WORDS] = text_words(dict.fromkeys(texts + [part for part in key if part not in names]))
    return document


def display_name(model: Model, entity: Entity) -> str:
    """The name that a search shows for the entity."""
    aspects = [(name, each.json, each.revision, None) for name, each in entity.aspects.items()]
    spec, key = model.entities.get(entity.type), key_parts_of(entity.urn)
    if spec is None or not aspects:
        return key[-1]
    return _label(_gather(spec, Source(entity.urn, entity.type, entity.revision, aspects))[1], key)


def name_key(name: str) -> str:
    """A name as the test for an exact match compares it."""
    return fold(name).strip()[:MAX_VALUE_LENGTH]


def _gather(entity: EntitySpec, source: Source) -> tuple[Json, list[tuple[int, str]], list[str]]:
    """The fields, ranked names and texts of all the aspects."""
    document: Json = {"urn": source.urn, "type": source.type}
    names: list[tuple[int, str]] = []
    texts: list[str] = []
    runs = {}
    readers, is_clear_of = _readers_for(entity), document.keys().isdisjoint
    for name, json, revision, run_id in sorted(source.aspects):
        if (pair := readers[name]) is None:
            continue
        share = pair[len(json) <= _REPEATED_BYTES](json)
        if is_clear_of(share.fields):
            document |= share.fields
        else:
            _merge(document, share)
        for field in share.times:
            document[field] = revision // 1000
        names += share.names
        texts += share.texts
        if run_id and run_id != NO_RUN:
            runs[run_id] = True
    if runs:
        document[RUN_IDS] = field_value(list(runs))
    return document, names, texts


class _EntityReaders(dict[str, tuple[_Reader, _Reader] | None]):
    """By aspect name. Each is generated when it is first needed."""

    def __init__(self, entity: EntitySpec) -> None:
        self._aspects = entity.aspects

    def __missing__(self, name: str) -> tuple[_Reader, _Reader] | None:
        return self.setdefault(name, _readers_of(self._aspects[name]) if name in self._aspects else None)


_readers_for = cache(_EntityReaders)


@cache
def _readers_of(aspect: AspectSpec) -> tuple[_Reader, _Reader] | None:
    """For a large value, and for a small one. No two entities have one key."""
    if not is_searchable(aspect):
        return None
    read = share_reader(aspect)
    return read, read if aspect.is_key else lru_cache(_REPEATED_VALUES)(read)


def _merge(document: Json, share: Share) -> None:
    """Where aspects share a field, it takes the values of them all."""
    for name, value in share.fields.items():
        if name not in document:
            document[name] = value
        elif name in share.counts:
            document[name] += value
        elif document[name] != value:
            document[name] = field_value([*_as_list(document[name]), *_as_list(value)])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _label(ranked_names: list[tuple[int, str]], key: Sequence[str]) -> str:
    name = min(ranked_names, key=_rank)[1] if ranked_names else None
    return (name or key[-1])[:MAX_VALUE_LENGTH]


def _exact_forms(name_keys: list[str]) -> list[str]:
    """Each whole name, and what follows its last dot or slash."""
    forms = {}
    for name in name_keys:
        forms[name] = forms[name.rpartition(".")[2].rpartition("/")[2] or name] = True
    return list(forms)


def _not_contained(names: dict[str, None]) -> Iterable[str]:
    """Leaves out `orders` beside `shop.orders`, which has its words already."""
    if not 1 < len(names) <= 8:
        return names
    together = "\0".join(names) + "\0"
    return [name for name in names if f".{name}\0" not in together]
