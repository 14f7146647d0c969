"""The URNs that DataHub's converter gives OpenLineage's jobs and datasets."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from streams.translate import naming
from streams.translate.openlineage.events import Dataset, Event, Job, Named, Run, text

_OBJECT_STORES = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "abs"),
    "dbfs": "dbfs",
    "file": "file",
}
_RENAMED = {"awsathena": "athena", "sqlserver": "mssql"}
_FILE_SYSTEMS = {*_OBJECT_STORES, "hdfs", "webhdfs", "viewfs", "adl", "oss", "ofs", "o3fs", "alluxio"}
_INTEGRATION = re.compile(r"https://github\.com/OpenLineage/OpenLineage/.*?([^/]+)/*")
_PRODUCERS = {"https://github.com/apache/airflow/": "airflow", "https://github.com/trinodb/trino/": "trino"}

# How sure we are of an orchestrator, and its name. The surest among a run's events names its job.
Orchestrator = tuple[int, str]


@dataclass(frozen=True)
class Options:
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
    """Names a run's state. A producer that uses one run id for two jobs must not mix their lineage."""
    digest = hashlib.sha256(f"{job.namespace}\n{job.name}".encode()).hexdigest()[:16]
    return f"{run_urn(run.run_id)} {digest}"


def run_of_key(key: str) -> str:
    return key.rpartition(" ")[0]


def is_file(dataset: Named) -> bool:
    return dataset.namespace.partition(":")[0].lower() in _FILE_SYSTEMS


def location_urn(dataset: Named, options: Options) -> str:
    """The dataset by its own namespace and name. Names are not parsed as URIs: many hold spaces."""
    scheme, separator, authority = dataset.namespace.partition("://")
    platform, name = dataset.namespace, dataset.name
    if separator and scheme in _OBJECT_STORES:
        platform = _OBJECT_STORES[scheme]
        name = f"{authority.rstrip('/')}/{name.lstrip('/')}".strip("/") or name
    elif separator and scheme:
        platform = _RENAMED.get(scheme, scheme)
    if options.partition_pattern and is_file(dataset):
        name = re.sub(f"/(?:{options.partition_pattern.pattern})$", "", name) or name
    return _dataset_urn(platform, name, dataset.namespace, options, is_path=is_file(dataset))


def table_urn(dataset: Dataset, options: Options) -> str | None:
    """The table that a folder holds. Any other dataset's symlink is only an engine's own alias."""
    symlinks = dataset.facets.symlinks if dataset.facets and is_file(dataset) else None
    links = (symlinks.identifiers if symlinks else None) or []
    tables = [link for link in links if link.type == "TABLE" and link.name.removeprefix("table/")]
    if not tables:
        return None
    namespace, name = tables[-1].namespace, tables[-1].name
    if name.startswith("table/"):
        name = name.removeprefix("table/").replace("/", ".")
    platform = "glue" if re.match(r"(arn:)?aws[\w-]*:glue:", namespace) else "hive"
    return _dataset_urn(platform, name, namespace, options, is_path=False)


def _dataset_urn(platform: str, name: str, namespace: str, options: Options, *, is_path: bool) -> str:
    if options.lowercase and not is_path:
        name = name.lower()
    instance = options.instances.get(namespace, options.dataset_instance)
    return naming.dataset_urn(platform, f"{instance}.{name}" if instance else name, options.env)


def _producer_name(producer: str) -> str:
    if found := _INTEGRATION.fullmatch(producer):
        return found[1]
    return next((name for prefix, name in _PRODUCERS.items() if producer.startswith(prefix)), "")
