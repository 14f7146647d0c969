from typing import Literal

from pydantic import BaseModel, DirectoryPath, Field


class WriteSettings(BaseModel):
    schema_folder: DirectoryPath | None = None
    # Old versions kept of each aspect, beside the current one.
    retained_versions: int = Field(20, ge=0)
    receipt_days: float = Field(7, gt=0)
    # DataHub's connectors trim an aspect to 15 MiB. Unset, it is at least `max_message_bytes`.
    max_aspect_bytes: int = Field(16 * 1024 * 1024, ge=64 * 1024)
    outbox_max_bytes: int = Field(64 * 1024 * 1024, gt=0)
    manual_edits: Literal["keep", "overwrite"] = "keep"
    manual_lineage: Literal["keep", "overwrite"] = "keep"
    pipeline_lineage: Literal["replace", "merge"] = "merge"
