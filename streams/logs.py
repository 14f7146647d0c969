"""Writes logs as JSON lines on standard error, with secrets hidden."""

import logging
import re
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

# The role that this thread is working for, in a worker. None is work for the whole process.
current_role: ContextVar[str | None] = ContextVar("role", default=None)

_CONTEXT = ("topic", "partition", "offset", "urn")
# In a URL, or in libpq's `password=...`.
_IN_URL = r"(?<=://)(?:[^/\s:]*:(?!\d+\b[^@\s]*\s)[^/\n]*|[^/\s]*)(?=@)"
_CREDENTIALS = re.compile(_IN_URL + r"|password\s*=\s*(?:'(?:\\.|[^'])*'|(?:\\.|\S)+)")
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:(.*)@")
# They describe each step of a rebalance at INFO, in drawn tables. At DEBUG, botocore logs credentials.
_NOISY_LIBRARIES = ("faust", "mode", "aiokafka", "httpx", "httpx2", "elastic_transport", "botocore")
_REPEAT_SECONDS = 10


class JsonFormatter(logging.Formatter):
    def __init__(self, role: str, secrets: Iterable[str]) -> None:
        super().__init__()
        self._role = role
        self._secrets = [text for secret in secrets for text in (secret, *_parts_of(secret)) if text]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "role": current_role.get() or self._role,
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
        return _CREDENTIALS.sub("***", text).encode(errors="backslashreplace").decode()


def _parts_of(secret: str) -> list[str]:
    """The pieces of a URL's password that is not percent-encoded, which errors quote as a host or a port."""
    found = _PASSWORD_IN_URL.search(secret)
    if not found or not re.search(r"[\s@/]", found[1]):
        return []
    return [found[1], *(part for part in re.split("[@/]", found[1]) if len(part) > 3)]


class RepeatFilter(logging.Filter):
    """Lets each of aiokafka's log statements through once in a while: it logs every failed connection."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        statement = record.pathname, record.lineno
        if not record.name.startswith("aiokafka"):
            return True
        if 0 <= record.created - self._logged_at.get(statement, 0) < _REPEAT_SECONDS:
            return False
        self._logged_at[statement] = record.created
        return True


def _log_unraisable(it: "sys.UnraisableHookArgs") -> None:
    """Logs an error in a finaliser, which Python would print as plain text. At exit nothing can format it."""
    if not sys.is_finalizing():
        logging.getLogger(__name__).warning("ignored an error in %r", it.object, exc_info=it.exc_value)


def configure_logging(role: str, level: str, secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(role, secrets))
    handler.addFilter(RepeatFilter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.unraisablehook = _log_unraisable
    for name in _NOISY_LIBRARIES:
        logging.getLogger(name).setLevel("INFO" if level == "DEBUG" else "WARNING")
