from pydantic import BaseModel, Field


class ApiSettings(BaseModel):
    api_host: str = "127.0.0.1"
    api_port: int = Field(8080, ge=1, le=65535)
    # A second port for the same API, where clients expect DataHub's front end.
    api_frontend_port: int | None = None
    api_tokens: bool = False
    # Allows an address other than loopback while tokens are off.
    api_allow_open: bool = False
