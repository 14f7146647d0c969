"""The connection settings that Kafka's clients use."""

import logging
import ssl
from typing import Any

from confluent_kafka import KafkaError

from streams.config import Settings
from streams.errors import Unavailable

# For consumers. By default librdkafka never gets past a zstd batch that unpacks to over 100 MB.
ANY_BATCH = {"receive.message.max.bytes": 2**31 - 1}


class Connection:
    """One client's settings, and the last fault that it met, which a time-out alone would not name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last_fault = ""

    def config(self) -> dict[str, Any]:
        settings = self._settings
        config = {
            "bootstrap.servers": settings.kafka_bootstrap,
            "security.protocol": settings.kafka_security_protocol,
            "ssl.ca.location": settings.kafka_ca_file and str(settings.kafka_ca_file),
            "ssl.certificate.location": settings.kafka_cert_file and str(settings.kafka_cert_file),
            "ssl.key.location": settings.kafka_key_file and str(settings.kafka_key_file),
            "client.id": "streams",
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            "error_cb": self._note,
            "logger": logging.getLogger("librdkafka"),
            "log_level": 2,
        }
        if settings.kafka_security_protocol.startswith("SASL"):
            config["sasl.mechanism"] = settings.kafka_sasl_mechanism
            config["sasl.username"] = settings.kafka_username or ""
            config["sasl.password"] = (
                settings.kafka_password.get_secret_value() if settings.kafka_password else ""
            )
        return {name: value for name, value in config.items() if value is not None}

    def unavailable(self, detail: str) -> Unavailable:
        fault, self._last_fault = self._last_fault, ""
        return Unavailable(
            f"Kafka at {self._settings.kafka_bootstrap}", f"{detail} ({fault})" if fault else detail
        )

    def _note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            self._last_fault = f"check STREAMS_KAFKA_USERNAME and STREAMS_KAFKA_PASSWORD: {error.str()}"
        elif error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_fault = error.str()


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Makes the context for aiokafka, which unlike librdkafka takes no file names."""
    if not settings.kafka_security_protocol.endswith("SSL"):
        return None
    context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_cert_file:
        context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    return context
