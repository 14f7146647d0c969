import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

# The model lists the environments, so a wrong one is reported where the model is at hand.
Env = Annotated[str, StringConstraints(to_upper=True, pattern=r"^\w+$")]


class AlationSource(BaseModel):
    """Where the catalogue keeps the tables or files of one of Alation's sources."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    platform: str = Field(pattern=r"^[\w.-]+$")
    instance: str | None = None
    env: Env = "PROD"
    case: Literal["lower", "upper", "keep"] = "lower"


class IntegrationSettings(BaseModel):
    """How OpenLineage's and Alation's names become URNs."""

    openlineage_env: Env = "PROD"
    openlineage_orchestrator: str | None = None
    # Replaces the job's namespace in a flow's URN.
    openlineage_cluster: str | None = None
    # Goes before datasets' names: by their namespace, or else for all.
    openlineage_instances: dict[str, str] = {}
    openlineage_dataset_instance: str | None = None
    openlineage_lowercase: bool = False
    openlineage_partition_pattern: re.Pattern[str] | None = None
    openlineage_datasets: bool = True
    openlineage_schemas: bool = True
    openlineage_columns: bool = True
    openlineage_indirect_columns: bool = False
    openlineage_micro_batch_runs: bool = True
    # How long after its last event a run can still be merged with another.
    openlineage_run_days: float = Field(7, gt=0)

    # By the id that begins a key. Alation numbers data sources and file systems separately.
    alation_sources: dict[int, AlationSource] = {}
    alation_filesystems: dict[int, AlationSource] = {}
