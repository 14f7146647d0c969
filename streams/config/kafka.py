from typing import Literal

from pydantic import BaseModel, Field, FilePath, SecretStr


class KafkaSettings(BaseModel):
    kafka_bootstrap: str = "127.0.0.1:9092"
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None

    # Unset, the registry is the one that the API serves from PostgreSQL.
    registry_url: str | None = None
    registry_username: str | None = None
    registry_password: SecretStr | None = None
    registry_ca_file: FilePath | None = None
    # Set to false to read producers' schemas from `registry_url` and register nothing there.
    registry_register: bool = True

    partitions: int = Field(12, ge=1)
    replication_factor: int = -1  # the broker's default
    max_message_bytes: int = Field(5 * 1024 * 1024, ge=64 * 1024)

    # The prefix goes before each topic name that is left unset.
    topic_prefix: str = ""
    topic_proposals: str | None = None
    topic_snapshots: str | None = None
    topic_openlineage: str | None = None
    topic_changes: str | None = None
    topic_timeseries: str | None = None
    topic_failed_proposals: str | None = None
    topic_failed_snapshots: str | None = None
    topic_events: str | None = None
    topic_journal: str | None = None
    topic_state: str | None = None
    group_prefix: str = "streams-"
