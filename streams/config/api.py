from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints
from pydantic_settings import NoDecode

from streams.config.lists import split_commas

_Lowered = Annotated[str, StringConstraints(to_lower=True)]
Names = Annotated[tuple[_Lowered, ...], NoDecode, BeforeValidator(split_commas)]


class ApiSettings(BaseModel):
    api_host: str = "127.0.0.1"
    api_port: int = Field(8080, ge=1, le=65535)
    # A second port for the same API, where clients expect DataHub's front end.
    api_frontend_port: int | None = Field(None, ge=1, le=65535)
    # A port at `health_host` that serves only the metrics, with no token. 0 opens none.
    api_metrics_port: int = Field(0, ge=0, le=65535)
    api_tokens: bool = False
    # Allows an address other than loopback while tokens are off.
    api_allow_open: bool = False
    # Further names by which clients may call the API while tokens are off.
    api_allowed_hosts: Names = ()
    # Counted after decompression. DataHub's Python client sends aspects of up to 15 MiB, and Rest.li's
    # escaping can make one twice as long.
    api_max_body_bytes: int = Field(32 * 1024 * 1024, ge=1024)
    # How long a SYNC_WAIT write waits for the indexes. DataHub's Python client gives up at 30 s.
    api_index_wait_seconds: float = Field(25, gt=0)
    # A request is cancelled after this long, its time in the queue included.
    api_read_timeout_seconds: float = Field(25, gt=0)
    api_write_timeout_seconds: float = Field(120, gt=0)
