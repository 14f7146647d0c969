from pydantic import BaseModel, Field, SecretStr


class DatabaseSettings(BaseModel):
    # Any libpq connection string; TLS is set in it, with `sslmode` and `sslrootcert`.
    database_url: SecretStr | None = None
    database_connections: int = Field(10, ge=2)
