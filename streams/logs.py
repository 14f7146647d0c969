"""Logs as JSON lines on standard error."""

import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime

import orjson

_CONTEXT = ("topic", "partition", "offset", "urn")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
# They describe each step of a rebalance at INFO, in drawn tables.
_TALKATIVE = ("faust", "mode", "aiokafka", "httpx", "elastic_transport")


class JsonFormatter(logging.Formatter):
    def __init__(self, role: str, secrets: Iterable[str]) -> None:
        super().__init__()
        self._role = role
        self._secrets = [secret for secret in secrets if secret]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "role": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": self._redacted(record.getMessage()),
        }
        line |= {name: getattr(record, name) for name in _CONTEXT if hasattr(record, name)}
        if record.exc_info:
            line["exception"] = self._redacted(self.formatException(record.exc_info))
        return orjson.dumps(line, default=str).decode()

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _URL_CREDENTIALS.sub("***@", text).encode(errors="backslashreplace").decode()


def configure_logging(role: str, level: str, secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(role, secrets))
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel("INFO" if level == "DEBUG" else "WARNING")
