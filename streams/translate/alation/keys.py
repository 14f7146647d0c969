"""The datasets and columns that Alation's keys stand for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from streams.errors import BadRequest
from streams.model.alation import PathObject
from streams.model.text import quoted
from streams.translate import naming

PLATFORM = "alation"
FLOW = naming.flow_urn(PLATFORM, "dataflows", "PROD")
SUBTYPES = {
    "table": "Table",
    "column": "Table",
    "file": "File",
    "directory": "Directory",
    "external": "External",
    "bi_report": "BI Report",
    "bi_report_column": "BI Report Column",
    "bi_datasource": "BI Data Source",
    "bi_datasource_column": "BI Data Source Column",
}

_PART = r'"[^"]+"|[^."][^.]*'
_TABLE_KEY = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")
_BUCKET_PLATFORMS = ("s3", "gcs", "abs")


@dataclass(frozen=True)
class Source:
    """Where the catalogue keeps the tables or files of one of Alation's sources."""

    platform: str
    instance: str | None = None
    env: str = "PROD"
    case: str = "lower"

    def spell(self, name: str) -> str:
        return {"lower": name.lower(), "upper": name.upper()}.get(self.case, name)


@dataclass(frozen=True)
class Sources:
    """The configured sources, by the id that begins a key."""

    databases: Mapping[str, Source] = field(default_factory=dict)
    filesystems: Mapping[str, Source] = field(default_factory=dict)


class Data(NamedTuple):
    """A data object of a path: the URNs of its dataset and its column, and how to show it."""

    dataset: str
    column: str | None
    name: str
    subtype: str


def job_urn(external_id: str) -> str:
    return naming.job_urn(FLOW, _escaped(external_id.lower()))


def data_of(item: PathObject, sources: Sources) -> Data:
    """The dataset and column that an object names. Raises `BadRequest` if its key has the wrong form."""
    if item.kind in ("table", "column"):
        return _table_or_column(item, sources)
    filesystem, _, path = item.key.partition(".")
    source = sources.filesystems.get(filesystem) if item.kind in ("file", "directory") else None
    if source is None or not path.strip("/"):
        return Data(_placeholder(item.kind, item.key), None, item.key, SUBTYPES[item.kind])
    name = path.strip("/") if source.platform in _BUCKET_PLATFORMS else path.rstrip("/")
    return Data(_configured(source, name), None, name, SUBTYPES[item.kind])


def _table_or_column(item: PathObject, sources: Sources) -> Data:
    parts = [part.strip('"') for part in re.findall(_PART, item.key)]
    if not _TABLE_KEY.fullmatch(item.key) or len(parts) < 2 + (item.kind == "column"):
        form = "<data source id>.<schema>.<table>" + ".<column>" * (item.kind == "column")
        raise BadRequest(f"the {item.otype} key {quoted(item.key)} is not of the form {form}")
    column = parts.pop() if item.kind == "column" else None
    if source := sources.databases.get(parts[0]):
        dataset = _configured(source, ".".join(parts[1:]))
    else:
        source = Source(PLATFORM)
        dataset = _placeholder("table", ".".join(f'"{part}"' if "." in part else part for part in parts))
    column_urn = naming.field_urn(dataset, _escaped(source.spell(column))) if column else None
    return Data(dataset, column_urn, parts[-1], SUBTYPES[item.kind])


def _configured(source: Source, name: str) -> str:
    prefix = f"{source.instance}." if source.instance else ""
    return naming.dataset_urn(source.platform, prefix + _escaped(source.spell(name)), source.env)


def _placeholder(kind: str, key: str) -> str:
    return naming.dataset_urn(PLATFORM, f"{kind}.{_escaped(key.lower())}", "PROD")


def _escaped(name: str) -> str:
    """Escapes `%`, so that `a%2Cb` stays apart from `a,b`, whose comma is escaped next."""
    return name.replace("%", "%25")
