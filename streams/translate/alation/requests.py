"""Parses the bodies of Alation's dataflow calls. Each fault is a `BadRequest` that says where it is."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from streams.errors import BadRequest
from streams.model.alation import Dataflow, Path, PathObject
from streams.model.text import quoted
from streams.translate.alation.keys import SUBTYPES, Sources, data_of

_T = TypeVar("_T")
_PREFIX = "api/"
_MAX_EXTERNAL_ID_BYTES = 2000  # within one entry of a database's index
# A path of n objects can state n² links.
_MAX_PATH_OBJECTS = 2000


class Submission(Struct, frozen=True):
    dataflow_objects: list[Dataflow] = []
    paths: list[Path] = []


class Update(Struct, frozen=True):
    """A change to one dataflow. A field that is left out stays as it is."""

    id: int
    title: str | None = None
    description: str | None = None
    content: str | None = None
    group_name: str | None = None

    def applied_to(self, dataflow: Dataflow) -> Dataflow:
        changes = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(dataflow, **changes)


class Selection(Struct, frozen=True):
    """Dataflows as the caller named them, by number or by external id."""

    names: list[int | str]

    def ids(self) -> list[int]:
        return [name for name in self.names if isinstance(name, int) and abs(name) < 2**63]

    def keys(self) -> list[str]:
        return [name.lower() for name in self.names if isinstance(name, str) and "\0" not in name]

    def missing_from(self, found: list[Dataflow]) -> list[int | str]:
        known = {name for dataflow in found for name in (dataflow.id, dataflow.key)}
        return [name for name in self.names if (name.lower() if isinstance(name, str) else name) not in known]


def parse_submission(body: Any, sources: Sources) -> Submission:
    if isinstance(body, dict):
        body = {name: value for name, value in body.items() if value is not None}
    submission = _convert(body, Submission)
    if not submission.dataflow_objects and not submission.paths:
        raise BadRequest("there are neither dataflow_objects nor paths")
    seen: set[str] = set()
    for position, dataflow in enumerate(submission.dataflow_objects):
        _check_external_id(dataflow.external_id, f"dataflow_objects[{position}]")
        if dataflow.key in seen:
            raise BadRequest(f"dataflow_objects[{position}]: {quoted(dataflow.external_id)} is given twice")
        seen.add(dataflow.key)
    for position, path in enumerate(submission.paths):
        _check_path(path, f"paths[{position}]", sources)
    return submission


def parse_updates(body: Any) -> list[Update]:
    return _convert(body, list[Update])


def parse_selection(body: Any, key_field: str | None) -> Selection:
    """Reads a list of ids or external ids. Without `keyField`, a number is an id."""
    if key_field not in (None, "id", "external_id"):
        raise BadRequest(f"keyField must be id or external_id, not {quoted(key_field)}")
    names = [str(name) for name in _convert(body or [], list[int | str])]
    is_number = [key_field != "external_id" and name.isdecimal() and len(name) < 30 for name in names]
    return Selection([int(name) if number else name for name, number in zip(names, is_number, strict=True)])


def _check_path(path: Path, where: str, sources: Sources) -> None:
    for position, segment in enumerate(path):
        if not segment:
            raise BadRequest(f"{where}[{position}]: the segment is empty")
        for item in segment:
            _check_object(item, f"{where}[{position}]", sources)
    for verb, segments in (("begins", path[:1]), ("ends", path[-1:])):
        if dataflows := [item.key for segment in segments for item in segment if item.is_dataflow]:
            raise BadRequest(
                f"{where}: the path {verb} with the dataflow {quoted(dataflows[0])}; "
                "its first and last segments must hold only data objects"
            )
    if len(path) < 2:
        raise BadRequest(f"{where}: a path needs at least two segments, a source and a target")
    if (size := sum(map(len, path))) > _MAX_PATH_OBJECTS:
        raise BadRequest(f"{where}: the path has {size} objects; the limit is {_MAX_PATH_OBJECTS}")


def _check_object(item: PathObject, where: str, sources: Sources) -> None:
    if item.is_dataflow:
        _check_external_id(item.key, where)
    elif item.kind not in SUBTYPES:
        raise BadRequest(f"{where}: the otype {quoted(item.otype)} is not dataflow, {', '.join(SUBTYPES)}")
    elif not item.key.strip():
        raise BadRequest(f"{where}: the key of a {item.otype} is empty")
    else:
        try:
            data_of(item, sources)
        except BadRequest as error:
            raise BadRequest(f"{where}: {error}") from None


def _check_external_id(external_id: str, where: str) -> None:
    if not external_id.lower().startswith(_PREFIX) or not external_id[len(_PREFIX) :].strip():
        raise BadRequest(
            f'{where}: the external id {quoted(external_id)} must be "{_PREFIX}" and then a name'
        )
    if "\0" in external_id or len(external_id.lower().encode()) > _MAX_EXTERNAL_ID_BYTES:
        raise BadRequest(f"{where}: an external id may have {_MAX_EXTERNAL_ID_BYTES} bytes, and no NUL")


def _convert(body: Any, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(body, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(str(error)) from None
