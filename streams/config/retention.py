from typing import Annotated

from pydantic import BaseModel, Field

Days = Annotated[float, Field(gt=0, le=36_500)]


class RetentionSettings(BaseModel):
    # How long our own records are kept once they have served their purpose.
    bookkeeping_days: Days = 30
    # Users' data is kept for ever unless one of these is set.
    retained_failure_days: Days | None = None
    retained_point_days: Days | None = None
    retained_point_days_by_aspect: dict[str, Days | None] = {}
    retained_past_edge_days: Days | None = None
    retained_process_instance_days: Days | None = None
