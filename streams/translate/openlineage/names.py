"""The URNs of OpenLineage's jobs and datasets: those of DataHub's converter, with one name for a platform."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from streams.translate import naming
from streams.translate.openlineage.events import Dataset, Event, Job, Named, Run, is_deleted, text

# The schemes that are not the name of DataHub's platform.
_PLATFORMS = {
    **dict.fromkeys(("s3a", "s3n"), "s3"),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "abs"),
    "awsathena": "athena",
    "azurekusto": "kusto",
    "gs": "gcs",
    "oracle:thin": "oracle",
    "postgresql": "postgres",
    "sqlserver": "mssql",
    "unitycatalog": "databricks",
}
# On these platforms the bucket or the host is part of a dataset's name.
_OBJECT_STORES = {"s3", "gcs", "abs", "dbfs", "file"}
_FILE_SYSTEMS = {*_OBJECT_STORES, "hdfs", "webhdfs", "viewfs", "adl", "oss", "ofs", "o3fs", "alluxio"}
# JDBC puts its own scheme first, and Hadoop writes `file:/path` for `file:///path`.
_URI = re.compile(r"(?:jdbc:)?([^/]+(?=://)|[^:/]+):(?://|(?=/)|\Z)(.*)", re.DOTALL)
_GLUE = re.compile(r"(?:arn:)?aws[\w-]*:glue:(.*)", re.DOTALL)
_INTEGRATION = re.compile(r"https://github\.com/OpenLineage/OpenLineage/.*?([^/]+)/*")
_PRODUCERS = {"https://github.com/apache/airflow/": "airflow", "https://github.com/trinodb/trino/": "trino"}

# How sure we are of an orchestrator, and its name. The surest among a run's events names its job.
Orchestrator = tuple[int, str]


@dataclass(frozen=True)
class Options:
    """The `STREAMS_OPENLINEAGE_*` settings that translation reads."""

    env: str = "PROD"
    orchestrator: str | None = None
    cluster: str | None = None
    dataset_instance: str | None = None
    instances: Mapping[str, str] = field(default_factory=dict)
    lowercase: bool = False
    partition_pattern: re.Pattern[str] | None = None
    datasets: bool = True
    schemas: bool = True
    columns: bool = True
    indirect_columns: bool = False
    micro_batch_runs: bool = True

    def instance_of(self, namespace: str) -> str | None:
        """The platform instance of a namespace, however the setting spells it. The same spelling wins."""
        if namespace in self.instances:
            return self.instances[namespace]
        return self._instances_by_key.get(_parse(namespace).key, self.dataset_instance)

    @cached_property
    def _instances_by_key(self) -> dict[tuple[str, str], str]:
        return {_parse(namespace).key: instance for namespace, instance in self.instances.items()}


class _Namespace(NamedTuple):
    platform: str
    # What follows the scheme. None for a bare word, such as `bigquery`.
    address: str | None

    @property
    def key(self) -> tuple[str, str]:
        host, slash, path = (self.address or "").rstrip("/").partition("/")
        return self.platform, host.lower() + slash + path


def orchestrator_of(event: Event, job: Job, options: Options) -> Orchestrator:
    candidates = (
        "openlineage",
        text(job.facets, "jobType", "integration").lower(),
        _producer_name(event.producer or ""),
        text(event.run_facets, "processing_engine", "name").lower(),
        options.orchestrator,
    )
    return max((certainty, name) for certainty, name in enumerate(candidates) if name)


def split_job_name(name: str) -> tuple[str, str]:
    """The flow's name and the job's, as DataHub shows them."""
    flow, _, job = name.partition(".")
    return flow or name, job or name


def job_urn(orchestrator: str, job: Named, options: Options) -> str:
    flow = naming.flow_urn(orchestrator, split_job_name(job.name)[0], options.cluster or job.namespace)
    return naming.job_urn(flow, job.name)


def run_urn(run_id: str) -> str:
    return naming.simple_urn("dataProcessInstance", run_id)


def run_key(run: Run, job: Job) -> str:
    """The key of a run's state. It includes the job, as a producer may use one run id for two jobs."""
    digest = hashlib.sha256(f"{job.namespace}\n{job.name}".encode()).hexdigest()[:16]
    return f"{run_urn(run.run_id)} {digest}"


def is_run_key(name: str) -> bool:
    return bool(re.fullmatch(r"urn:li:dataProcessInstance:.* [0-9a-f]{16}", name, re.DOTALL))


def run_of_key(key: str) -> str:
    return key.rpartition(" ")[0]


def is_file(dataset: Named) -> bool:
    return _parse(dataset.namespace).platform in _FILE_SYSTEMS


def is_partition(dataset: Named, options: Options) -> bool:
    """Whether the dataset is only a part of the one that its URN names."""
    name = _location(dataset)[1]
    return is_file(dataset) and _without_partition(name, options) != name


def location_urn(dataset: Named, options: Options) -> str:
    """The URN of a dataset by its own namespace and name, whatever table it may hold."""
    platform, name = _location(dataset)
    is_path = platform in _FILE_SYSTEMS
    name = _without_partition(name, options) if is_path else name
    return _dataset_urn(platform, name, dataset.namespace, options, is_path=is_path)


def table_urn(dataset: Dataset, options: Options) -> str | None:
    """The table that a folder holds. Any other dataset's symlink is only an engine's own alias."""
    symlinks = dataset.facets.symlinks if dataset.facets and is_file(dataset) else None
    links = (symlinks.identifiers if symlinks and not is_deleted(symlinks) else None) or []
    tables = [link for link in links if link.type == "TABLE" and link.name.removeprefix("table/")]
    if not tables:
        return None
    namespace, name = tables[-1].namespace, _table_name(tables[-1].name)
    platform = "glue" if _GLUE.match(namespace) else "hive"
    return _dataset_urn(platform, name, namespace, options, is_path=False)


def _parse(namespace: str) -> _Namespace:
    if found := _GLUE.match(namespace):
        return _Namespace("glue", found[1])
    found = _URI.match(namespace)
    scheme, address = (found[1].lower(), found[2]) if found else (namespace, None)
    return _Namespace(_PLATFORMS.get(scheme, scheme), address)


def _location(dataset: Named) -> tuple[str, str]:
    """The platform and the name on it. Names are not parsed as URIs: many hold spaces."""
    (platform, address), name = _parse(dataset.namespace), dataset.name
    if platform == "glue":
        return platform, _table_name(name)
    if platform == "kusto":
        return platform, name.replace("/", ".", 1)
    if address is None or platform not in _OBJECT_STORES:
        return platform, name
    path = f"{address.rstrip('/')}/{name.lstrip('/')}" if address else name
    # A local path keeps its leading slash, as it does in the namespace `file`.
    return platform, (path.rstrip("/") if platform == "file" else path.strip("/")) or name


def _table_name(name: str) -> str:
    """Turns Glue's `table/db/t` into `db.t`."""
    return name.removeprefix("table/").replace("/", ".") if re.match("table/.", name) else name


def _without_partition(path: str, options: Options) -> str:
    pattern = options.partition_pattern
    return (pattern and re.sub(f"/(?:{pattern.pattern})$", "", path)) or path


def _dataset_urn(platform: str, name: str, namespace: str, options: Options, *, is_path: bool) -> str:
    if options.lowercase and not is_path:
        name = name.lower()
    instance = options.instance_of(namespace)
    return naming.dataset_urn(platform, f"{instance}.{name}" if instance else name, options.env)


def _producer_name(producer: str) -> str:
    if found := _INTEGRATION.fullmatch(producer):
        return found[1]
    return next((name for prefix, name in _PRODUCERS.items() if producer.startswith(prefix)), "")
