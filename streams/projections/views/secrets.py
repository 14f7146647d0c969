"""Finds credentials in metadata, so that the web page does not put them on a screen."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

MASK = "••••••"

# Aspects and fields that hold credentials or connection details under names that do not say so.
_PATHS = (
    "corpUserCredentials",
    "dataHubConnectionDetails",
    "dataHubSecretValue.value",
    "dataHubIngestionSourceInfo.config.recipe",
    "dataHubIngestionSourceInfo.config.extraArgs",
    "dataHubExecutionRequestInput.args",
    "dataHubExecutionRequestResult.report",
    "dataHubExecutionRequestResult.structuredReport",
    "datahubIngestionCheckpoint.config",
)
_WORDS = (
    r"(?:pass(?:word|wd|phrase)|pwd|secrets?|token|credentials?|authorization|jaas[._-]?config"
    r"|(?:api|access|account|private|secret|signing|encryption)[ ._-]?key|connection[ ._-]?string)"
)
_NAME = re.compile(rf"{_WORDS}(?:[ ._-]?(?:value|hash|json|pem))?\Z", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"(://[^\s:/@]{0,200}:)[^\s/]{1,200}(?=@)")
# `password=x` in an address or a connection string, and a quoted value in JSON, YAML or SQL.
# A join such as `a.token=b.token` is left as it is.
_ASSIGNED = re.compile(
    rf"""({_WORDS}=(?!["']|\w+\.\w*{_WORDS}\b)|{_WORDS}["']? ?[:=] ?(["']))"""
    r"(?(2)(?:\\.|(?!\2).)+|[^\s&;,]+)",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)  # a schema asks about the same few paths for each of its columns
def is_secret(path: str) -> bool:
    """Whether a field, given as `aspect.field`, or a property of this name holds a credential."""
    return path in _PATHS or _NAME.search(path[-60:]) is not None


def masked(text: str) -> str:
    """The text without the passwords that it spells out."""
    return _ASSIGNED.sub(rf"\1{MASK}", _IN_ADDRESS.sub(rf"\1{MASK}", text))


def masked_value(path: str, value: Any) -> Any:
    """The JSON at `aspect.field`, without the credentials in it."""
    if isinstance(value, dict):
        return {
            key: withheld(it) if _is_secret_in(value, path, key) else masked_value(f"{path}.{key}", it)
            for key, it in value.items()
        }
    if isinstance(value, list):
        return [masked_value(f"{path}.*", it) for it in value]
    return masked(value) if isinstance(value, str) else value


def withheld(value: Any) -> Any:
    """Stands in for a credential. An empty value and a flag give nothing away."""
    return MASK if value and value is not True else value


def leads_to_secret(aspect: str, value: Any, steps: Sequence[str]) -> bool:
    """Whether these keys and indexes lead into a credential of the aspect. The last one need not exist."""
    path = aspect
    for depth, step in enumerate(steps, 1):
        if isinstance(value, dict) and _is_secret_in(value, path, step):
            return True
        if depth < len(steps):
            value, path = value[int(step) if isinstance(value, list) else step], f"{path}.{step}"
    return False


def _is_secret_in(holder: dict[str, Any], path: str, key: str) -> bool:
    is_parameter = key == "value" and is_secret(str(holder.get("name")))
    return is_parameter or is_secret(path) or is_secret(f"{path}.{key}")
