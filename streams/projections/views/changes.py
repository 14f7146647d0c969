"""Says what a version of an aspect changed, without its credentials. The page names each `Mention`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from streams.model.metamodel.schema import Json
from streams.model.ownership import SYSTEM_TYPE_PREFIX
from streams.model.queries.lineage import Link
from streams.model.text import shortened
from streams.model.urns.columns import column_id, split_column
from streams.projections.views.curated_items import Key, changed_keys, content, items_of
from streams.projections.views.differences import Difference
from streams.projections.views.secrets import is_secret, leads_to_secret, masked, masked_value, withheld


class Mention(Struct, frozen=True):
    urn: str


Sentence: TypeAlias = list[str | Mention]

_URN_IN_EVENT = re.compile(r"(urn:li:.*)(?= was \w+\.$)")
# Who changed a record, and when, is shown beside the sentences.
_STAMPS = ("created", "lastModified", "auditStamp", "createStamp", "updateStamp", "actor")


def sentences_of(aspect: str, before: Json, after: Json, events: Sequence[str]) -> list[Sentence]:
    """Of people's items, or else the change events' own sentences, or else of the fields that differ."""
    old, new = items_of(aspect, before), items_of(aspect, after)
    said = [_of_item(key, old.get(key), new.get(key)) for key in changed_keys(old, new)]
    if aspect == "lineageProvenance":
        for verb, links in zip(("Added", "Removed"), lineage_changes(before, after), strict=True):
            said += [
                [f"{verb} the edge from ", *_end(it.upstream), " to ", *_end(it.downstream)] for it in links
            ]
    said = said or [
        [_named(part) for part in _URN_IN_EVENT.split(masked(it).removesuffix(".") + ".")] for it in events
    ]
    return said or [
        it for name in before | after if name not in _STAMPS for it in _of_field(aspect, name, before, after)
    ]


def masked_difference(aspect: str, after: Json, found: Difference) -> Difference:
    """One of the differences that led to `after`. Of a credential it shows only that it changed."""
    steps = [it.replace("~1", "/").replace("~0", "~") for it in found.pointer.split("/")[1:]]
    is_withheld, path = leads_to_secret(aspect, after, steps), ".".join((aspect, *steps))
    old, new = (withheld(it) if is_withheld else masked_value(path, it) for it in (found.before, found.after))
    return replace(found, path=masked(found.path), before=old, after=new)


def lineage_changes(before: Json, after: Json) -> tuple[list[Link], list[Link]]:
    """The edges that a person added, and removed, between two versions of `lineageProvenance`."""
    earlier = {tuple(sorted(it.items())) for it in before.get("edits", ())}
    made = [it for it in after.get("edits", ()) if tuple(sorted(it.items())) not in earlier]
    added, removed = (
        [Link(it["upstream"], it["downstream"]) for it in made if it["action"] == action]
        for action in ("ADDED", "REMOVED")
    )
    return added, removed


def _of_item(key: Key, old: Any, new: Any) -> Sentence:
    verb = "Added" if old is None else "Removed" if new is None else "Changed"
    column = [f" {'to' if old is None else 'from' if new is None else 'of'} the column {key.column}"]
    match key.kind:
        case "owner":
            return [f"{verb} the owner ", Mention(key.name), *_role(key.detail)]
        case "link":
            return [f"{verb} the link {_quoted(key.detail or key.name)}"]
        case "property" if new is not None:
            values = [part for value in content(key, new) for part in (", ", _value(value))]
            return ["Set ", Mention(key.name), " to ", *values[1:]]
        case "deprecation":
            return ["Ended a deprecation" if new is None else "Deprecated it", *_note(key.detail)]
        case "name" if new is not None:
            return [f"Named it {_quoted(new)}"]
        case "description" | "name":
            said: Sentence = [f"{verb} the {key.kind}"]
            return [*said, *(column if key.column else ()), *_note(content(key, new))]
    return [f"{verb} the {key.kind} ", Mention(key.name), *(column if key.column else ())]


def _role(type_urn: str) -> Sentence:
    if not type_urn.startswith(SYSTEM_TYPE_PREFIX):
        return [" as ", Mention(type_urn)]
    name = type_urn.removeprefix(SYSTEM_TYPE_PREFIX).replace("dataowner", "data owner")
    return [] if name == "none" else [f" as {name.replace('_', ' ')}"]


def _note(text: str | None) -> Sentence:
    return [f": {_quoted(' '.join(text.split()))}"] if text else []


def _quoted(text: str) -> str:
    """It is masked first, since a cut can take away what marks a password."""
    return f"“{shortened(masked(text))}”"


def _end(urn: str) -> Sentence:
    column = split_column(urn)
    return [Mention(column[0]), f".{column_id(column[1])}"] if column else [Mention(urn)]


def _of_field(aspect: str, name: str, before: Json, after: Json) -> Iterator[Sentence]:
    old, new = before.get(name), after.get(name)
    if old == new or (old is None and new in ([], {}, "")):
        return
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    was, now = dict.fromkeys(_urns_in(old)), dict.fromkeys(_urns_in(new))
    if isinstance(new, str | int | float) and not (is_secret(aspect) or is_secret(f"{aspect}.{name}")):
        yield [f"Set “{words}” to ", _value(new)]
    elif was.keys() != now.keys():
        for urn in was | now:
            if urn not in was:
                yield ["Added ", Mention(urn), f" to “{words}”"]
            elif urn not in now:
                yield ["Removed ", Mention(urn), f" from “{words}”"]
    else:
        yield [f"{'Set' if old is None else 'Removed' if new is None else 'Changed'} “{words}”"]


def _urns_in(value: Any) -> Iterator[str]:
    """Columns are left out: there can be thousands."""
    if isinstance(value, dict):
        yield from (urn for name, it in value.items() if name not in _STAMPS for urn in _urns_in(it))
    elif isinstance(value, list):
        yield from (urn for it in value for urn in _urns_in(it))
    elif isinstance(value, str) and value.startswith("urn:li:") and not split_column(value):
        yield value


def _value(value: str | float) -> str | Mention:
    if isinstance(value, str):
        return Mention(value) if value.startswith("urn:li:") else _quoted(value)
    return str(value).lower().removesuffix(".0")


def _named(part: str) -> str | Mention:
    return Mention(part) if part.startswith("urn:li:") else part
