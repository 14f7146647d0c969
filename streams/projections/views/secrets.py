"""Finds credentials in metadata, so that the web page does not put them on a screen."""

import re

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


def is_secret(path: str) -> bool:
    """Whether a field, given as `aspect.field`, or a property of this name holds a credential."""
    return path in _PATHS or _NAME.search(path[-60:]) is not None


def masked(text: str) -> str:
    """The text without the passwords that it spells out."""
    return _ASSIGNED.sub(rf"\1{MASK}", _IN_ADDRESS.sub(rf"\1{MASK}", text))
