"""Patches column lineage, which is addressed as `<operation>/<downstream>/<query>/<upstream>`.

An entry that no operation changes stays as it is. One with several downstreams gives up only the
downstream that changed, which becomes an entry of its own with the same fields.
"""

from dataclasses import dataclass, field
from typing import Any

from streams.model.metamodel.schema import Json
from streams.model.patching.node import MISSING, Context, Node, PatchFault, is_position
from streams.model.patching.operations import Path
from streams.model.text import quoted

_NONE = "NONE"
_SCORE = "confidenceScore"
_ENDS = ("urn:li:schemaField:", "urn:li:dataset:")
_SET_BY_PATH = frozenset({"transformOperation", "downstreams", "query", "upstreams", _SCORE})


def is_lineage_path(path: Path) -> bool:
    is_positional = path[0] == "-" or is_position(path[0])
    return not is_positional or (len(path) > 1 and path[1].startswith(_ENDS))


@dataclass
class _Edit:
    """The edited state of one downstream of one entry."""

    scores: dict[str, float]  # by upstream
    fields: Json = field(default_factory=dict)
    removed: bool = False


class ColumnLineage(Node):
    def __init__(self, context: Context, entries: list[Any]) -> None:
        self._context = context
        self._entries: list[Json] = []
        self._edits: dict[int, dict[str, _Edit]] = {}
        # Positions of entries, by operation, downstream and query.
        self._index: dict[str, dict[str, dict[str, list[int]]]] = {}
        for entry in entries:
            self._append(entry)

    def get(self, path: Path) -> Any:
        address = _full_address(path)
        for edit in self._under(address[:3]):
            if address[3] in edit.scores:
                return {_SCORE: edit.scores[address[3]]}
        return MISSING

    def put(self, path: Path, value: Any, replacing: bool) -> None:
        operation, downstream, query, upstream = _full_address(path)
        score = _score_of(value)
        edits = self._under((operation, downstream, query))
        if not edits:
            self._append(_new_entry(operation, downstream, query))
            edits = self._under((operation, downstream, query))
        edit = next((each for each in edits if upstream in each.scores), edits[0])
        edit.scores[upstream] = min(score, 1.0)
        edit.fields |= {name: each for name, each in value.items() if name not in _SET_BY_PATH and each}
        edit.removed = False

    def remove(self, path: Path) -> None:
        address = _address(path)
        for edit in self._under(address[:3]):
            if len(address) < 4:
                edit.scores.clear()
                edit.removed = True
            elif edit.scores.pop(address[3], None) is not None:
                edit.removed = not edit.scores

    def value(self) -> list[Json]:
        return [
            each for position, entry in enumerate(self._entries) for each in self._edited(position, entry)
        ]

    def _append(self, entry: Any) -> None:
        operation, query = _text(entry, "transformOperation"), _text(entry, "query")
        downstreams = _urns(entry, "downstreams")
        self._context.spend(1 + len(downstreams))
        for downstream in downstreams:
            by_query = self._index.setdefault(operation, {}).setdefault(downstream, {})
            by_query.setdefault(query, []).append(len(self._entries))
        self._entries.append(entry)

    def _under(self, prefix: Path) -> list[_Edit]:
        edits = []
        for downstream, by_query in _narrowed(self._index.get(prefix[0], {}), prefix[1:2]).items():
            self._context.spend(1)
            for positions in _narrowed(by_query, prefix[2:3]).values():
                self._context.spend(len(positions))
                edits += [self._edit(position, downstream) for position in positions]
        return edits

    def _edit(self, position: int, downstream: str) -> _Edit:
        edits = self._edits.setdefault(position, {})
        if downstream not in edits:
            entry = self._entries[position]
            edits[downstream] = _Edit(dict.fromkeys(_urns(entry, "upstreams"), _score_of(entry)))
            self._context.spend(len(entry) + len(edits[downstream].scores))
        return edits[downstream]

    def _edited(self, position: int, entry: Json) -> list[Json]:
        edits = self._edits.get(position, {})
        changed = {downstream: edit for downstream, edit in edits.items() if _differs(entry, edit)}
        if not changed:
            return [entry]
        others = [downstream for downstream in entry["downstreams"] if downstream not in changed]
        split = [_entry_of(entry, downstream, edit) for downstream, edit in changed.items() if edit.scores]
        return [entry | {"downstreams": others}, *split] if others else split


def _address(path: Path) -> Path:
    return tuple(part or _NONE for part in _parts(path))


def _parts(path: Path) -> Path:
    """Splits a path into its four parts, or fewer. Spark and the Java SDK leave slashes in them unescaped."""
    if len(path) >= 4 and path[-3].startswith(_ENDS):
        return "/".join(path[:-3]), *path[-3:]
    at = next((at for at in range(1, len(path)) if path[at].startswith(_ENDS)), len(path))
    head, tail = ("/".join(path[:at]), *path[at : at + 1]), path[at + 1 :]
    if len(tail) > 1 and tail[-1].startswith(_ENDS):
        return *head, "/".join(tail[:-1]), tail[-1]
    return (*head, "/".join(tail)) if tail else head


def _full_address(path: Path) -> Path:
    address = _address(path)
    if len(address) < 4:
        raise PatchFault("the path must end in <operation>/<downstream URN>/<query or NONE>/<upstream URN>")
    return address


def _narrowed(branches: dict[str, Any], wanted: Path) -> dict[str, Any]:
    return {key: branches[key] for key in wanted if key in branches} if wanted else branches


def _new_entry(operation: str, downstream: str, query: str) -> Json:
    entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": [downstream]}
    return entry | {"transformOperation": operation} | ({} if query == _NONE else {"query": query})


def _differs(entry: Json, edit: _Edit) -> bool:
    return (
        edit.removed
        or edit.scores.keys() != set(entry.get("upstreams") or ())
        or min(edit.scores.values(), default=_score_of(entry)) != _score_of(entry)
        or any(entry.get(name) != value for name, value in edit.fields.items())
    )


def _entry_of(entry: Json, downstream: str, edit: _Edit) -> Json:
    if entry.get("upstreamType") == _NONE:
        entry = entry | {"upstreamType": "FIELD_SET"}
    edges = {"downstreams": [downstream], "upstreams": list(edit.scores)}
    return entry | edit.fields | edges | {_SCORE: min(edit.scores.values())}


# An earlier operation of the same patch may have put anything here, so each field is checked as it is read.
def _field(entry: Any, name: str, default: Any, expected: type | tuple[type, ...]) -> Any:
    if not isinstance(entry, dict):
        raise PatchFault(f'expected an object such as {{"{_SCORE}": 1.0}}, not {quoted(entry)}')
    value = entry.get(name)
    if value is not None and (not isinstance(value, expected) or isinstance(value, bool)):
        raise PatchFault(f"{name} cannot be {quoted(value)}")
    return default if value is None else value


def _text(entry: Any, name: str) -> str:
    return str(_field(entry, name, _NONE, str) or _NONE)


def _score_of(entry: Any) -> float:
    return float(_field(entry, _SCORE, 1.0, (int, float)))


def _urns(entry: Any, name: str) -> list[str]:
    urns: list[str] = _field(entry, name, [], list)
    if not all(isinstance(urn, str) for urn in urns):
        raise PatchFault(f"{name} must hold URNs")
    return urns
