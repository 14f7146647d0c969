"""Builds valid URNs from other systems' names, which may hold any character and have any length."""

import hashlib
import re
from collections.abc import Callable
from urllib.parse import quote, quote_plus

from streams.model.limits import MAX_COLUMN_URN_BYTES, MAX_ENCODED_URN_LENGTH
from streams.model.urns.urn import column_urn, make_urn

_RESERVED = re.compile(r"[(),␟\x00]|\s\Z")
_DIGEST_LENGTH = 16
# A flow's URN is part of its jobs' URNs, so it must leave room for their names.
_MAX_FLOW_LENGTH = MAX_ENCODED_URN_LENGTH - 64


def dataset_urn(platform: str, name: str, env: str) -> str:
    return _fit(lambda kind, part: make_urn("dataset", platform_urn(kind), part, env), platform, name)


def flow_urn(orchestrator: str, name: str, cluster: str) -> str:
    return _fit(
        lambda *parts: make_urn("dataFlow", *parts), orchestrator, name, cluster, limit=_MAX_FLOW_LENGTH
    )


def job_urn(flow: str, name: str) -> str:
    return _fit(lambda part: make_urn("dataJob", flow, part), name)


def simple_urn(entity_type: str, name: str) -> str:
    return _fit(lambda part: make_urn(entity_type, part), name)


def platform_urn(platform: str) -> str:
    return make_urn("dataPlatform", _escape(platform))


def field_urn(dataset: str, column: str) -> str:
    room = MAX_COLUMN_URN_BYTES - len(column_urn(dataset, "").encode())
    part = _escape(column)
    return column_urn(dataset, part if len(part.encode()) <= room else _shorten(part, room // 4))


def pointer(*steps: str) -> str:
    """The path of a patch operation."""
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def _escape(name: str) -> str:
    return _RESERVED.sub(lambda found: quote(found[0]), name)


def _fit(build: Callable[..., str], *names: str, limit: int = MAX_ENCODED_URN_LENGTH) -> str:
    """Cuts the longest parts until the URN is within the limit. A digest keeps cut names apart."""
    parts = [_escape(name) for name in names]
    urn, length = build(*parts), limit
    if 3 * len(urn.encode()) <= limit:  # it fits even if every byte is escaped
        return urn
    while _encoded_length(urn) > limit and length > _DIGEST_LENGTH:
        length -= 8
        urn = build(*(_shorten(part, length) for part in parts))
    return urn


def _shorten(part: str, length: int) -> str:
    if len(part) <= length:
        return part
    return part[: length - _DIGEST_LENGTH] + hashlib.sha256(part.encode()).hexdigest()[:_DIGEST_LENGTH]


def _encoded_length(urn: str) -> int:
    """Java's form-encoding, by which DataHub counts, escapes `~` and leaves `*` alone."""
    return len(quote_plus(urn, safe="*")) + 2 * urn.count("~")
