from typing import Literal

from pydantic import BaseModel, Field


class WorkerSettings(BaseModel):
    batch_records: int = Field(2000, ge=1)
    batch_bytes: int = Field(8 * 1024 * 1024, ge=1)
    # How long a silent worker keeps its partitions, and its locks.
    group_timeout_seconds: float = Field(15, ge=1)
    # Where a writer with no stored offset starts: earliest, latest, time:<ISO instant> or group:<name>.
    start_from: str = Field("earliest", pattern=r"^(earliest|latest|time:.+|group:.+)$")
    # Roles that this deployment does not run, with commas between them.
    unused_roles: str = ""
    health_host: str = "127.0.0.1"
    health_port: int = Field(0, ge=0, le=65535)  # 0 takes any free port
    stuck_after_seconds: float = Field(120, gt=0)
    # A role stops when more than this share of its latest records fail. With 1 it never does.
    max_failed_share: float = Field(0.9, ge=0, le=1)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
