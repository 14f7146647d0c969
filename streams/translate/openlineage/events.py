"""Parses the parts of an OpenLineage event that we read. Only facets that carry lineage are checked."""

import codecs
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_BATCH_ITEMS
from streams.model.text import printable, quoted
from streams.model.validation.counts import check_values, too_many

Name = Annotated[str, Meta(pattern=r"\S")]
EventType = Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"]

_T = TypeVar("_T")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Part(Struct, rename="camel", frozen=True):
    pass


class Facet(_Part, frozen=True):
    deleted: Any = msgspec.field(default=None, name="_deleted")


class Named(_Part, frozen=True):
    namespace: Name
    name: Name


class Field(_Part, frozen=True):
    name: str
    type: str | None = None
    description: str | None = None
    fields: "list[Field] | None" = None


class Schema(Facet, frozen=True):
    fields: list[Field] | None = None


class Transformation(_Part, frozen=True):
    type: str | None = None
    subtype: str | None = None


class InputField(Named, frozen=True):
    field: str
    transformations: list[Transformation] | None = None


class OutputField(_Part, frozen=True):
    input_fields: list[InputField] | None = None
    transformation_type: str | None = None


class ColumnLineage(Facet, frozen=True):
    fields: dict[str, OutputField] | None = None
    dataset: list[InputField] | None = None


class Symlink(_Part, frozen=True):
    namespace: str = ""
    name: str = ""
    type: str = ""


class Symlinks(Facet, frozen=True):
    identifiers: list[Symlink] | None = None


class DatasetFacets(_Part, frozen=True):
    schema: Schema | None = None
    column_lineage: ColumnLineage | None = None
    symlinks: Symlinks | None = None
    documentation: Any = None
    lifecycle_state_change: Any = None
    ownership: Any = None
    tags: Any = None
    data_quality_metrics: Any = None


class Dataset(Named, frozen=True):
    facets: DatasetFacets | None = None
    input_facets: Any = None
    output_facets: Any = None


class Job(Named, frozen=True):
    facets: Any = None


class Run(_Part, frozen=True):
    run_id: Name
    facets: Any = None


class Event(_Part, frozen=True):
    """A RunEvent (a run and a job), a JobEvent (a job alone) or a DatasetEvent (a dataset)."""

    event_time: str
    event_type: EventType | None = None
    producer: str | None = None
    run: Run | None = None
    job: Job | None = None
    dataset: Dataset | None = None
    inputs: list[Dataset] | None = None
    outputs: list[Dataset] | None = None

    @property
    def time(self) -> int:
        """The event's time in µs. Producers cut trailing zeros, so the text does not sort."""
        moment = datetime.fromisoformat(self.event_time.upper())
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)

    @property
    def run_facets(self) -> Any:
        return self.run.facets if self.run else None

    @property
    def key(self) -> str:
        """The Kafka key that OpenLineage's own transport gives it, which keeps related runs together."""
        if self.job is None:
            assert self.dataset is not None
            return f"dataset:{self.dataset.namespace}/{self.dataset.name}"
        parent = dig(self.run_facets, "parent")
        top = dig(parent, "root", "job") or dig(parent, "job")
        namespace, name = text(top, "namespace") or self.job.namespace, text(top, "name") or self.job.name
        return f"{'run' if self.run else 'job'}:{namespace}/{name}"


_EVENT = msgspec.json.Decoder(Event)
_BATCH = msgspec.json.Decoder(list[msgspec.Raw])


def parse_event(data: bytes) -> Event:
    check_values(data, "the event")
    event = _decode(_EVENT, data, "an OpenLineage event")
    if event.job is None and (event.run is not None or event.dataset is None):
        raise _invalid("it has no `job`" if event.run else "it has neither a `job` nor a `dataset`")
    try:
        if event.time < 0:
            raise _invalid(f"eventTime {quoted(event.event_time)} is before 1970")
    except ValueError:
        raise _invalid(f"eventTime {quoted(event.event_time)} is not an ISO 8601 time") from None
    return event


def split_batch(data: bytes) -> list[bytes]:
    """The bytes of each event in an array, still unchecked."""
    check_values(data, "the batch")
    events = _decode(_BATCH, data, "an array of OpenLineage events")
    if len(events) > MAX_BATCH_ITEMS:
        raise too_many("the batch", MAX_BATCH_ITEMS, "events")
    return [bytes(raw) for raw in events]


def dig(value: Any, *path: str) -> Any:
    """What an unchecked facet holds at this path, or None."""
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def text(value: Any, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) and not found.isspace() else ""


def is_deleted(facet: Any) -> bool:
    """Whether a job's or a dataset's facet asks to be deleted. What else it holds then means nothing."""
    return (facet.deleted if isinstance(facet, Facet) else dig(facet, "_deleted")) is True


def _decode(decoder: msgspec.json.Decoder[_T], data: bytes, expected: str) -> _T:
    try:
        return decoder.decode(data.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError as error:
        raise Refusal(Cause.INVALID_PROPOSAL, f"not {expected}: {printable(str(error))[:500]}") from None
    except RecursionError:
        raise Refusal(Cause.UNDECODABLE, f"not {expected}: it is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(Cause.UNDECODABLE, f"not {expected}: {printable(str(error))[:500]}") from None


def _invalid(why: str) -> Refusal:
    return Refusal(Cause.INVALID_PROPOSAL, f"not an OpenLineage event: {why}")
