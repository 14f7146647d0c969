from pydantic import BaseModel, Field, FilePath, SecretStr


class DatabaseSettings(BaseModel):
    # Any libpq connection string, or a mysql:// URL. TLS is set in it.
    database_url: SecretStr | None = None
    # Each is used where the URL names no such file.
    database_ca_file: FilePath | None = None
    database_cert_file: FilePath | None = None
    database_key_file: FilePath | None = None
    database_connections: int = Field(10, ge=2)

    def database_tls_files(self, names: tuple[str, str, str]) -> dict[str, str]:
        """Gives those of the three files that are set, under a driver's names for them."""
        files = (self.database_ca_file, self.database_cert_file, self.database_key_file)
        return {name: str(file) for name, file in zip(names, files, strict=True) if file}
