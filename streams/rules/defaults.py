"""The aspects that a new entity gets beside its key."""

from collections.abc import Iterator
from functools import lru_cache

import orjson

from streams.model.platforms import platform_of
from streams.model.registry import EntitySpec
from streams.model.schema import Json
from streams.rules.builtins import name_delimiter
from streams.rules.catalogue import Catalogue


def default_aspects(
    catalogue: Catalogue, urn: str, entity: EntitySpec, key: Json
) -> Iterator[tuple[str, Json]]:
    def wanted(name: str) -> bool:
        return name in entity.aspects and catalogue.aspect(urn, name) is None

    if wanted("browsePathsV2"):
        yield "browsePathsV2", {"path": _browse_path(catalogue, entity, key) or [{"id": "Default"}]}
    if wanted("dataPlatformInstance") and (platform := platform_of(urn)):
        yield "dataPlatformInstance", {"platform": platform}


def _browse_path(catalogue: Catalogue, entity: EntitySpec, key: Json) -> list[Json]:
    if entity.name == "dataJob":
        return [{"id": key["flow"], "urn": key["flow"]}]
    if entity.name != "dataset":
        return []
    pieces = [piece for piece in key["name"].split(_delimiter(catalogue, key["platform"])) if piece]
    path = [{"id": piece} for piece in pieces[:-1]]
    if path and catalogue.exists(instance := f"urn:li:dataPlatformInstance:({key['platform']},{pieces[0]})"):
        path[0] = {"id": instance, "urn": instance}
    return path


def _delimiter(catalogue: Catalogue, platform: str) -> str:
    info = catalogue.aspect(platform, "dataPlatformInfo")
    return (info and _delimiter_in(info.json)) or name_delimiter(platform)


@lru_cache(maxsize=32)
def _delimiter_in(platform_info: bytes) -> str:
    return str(orjson.loads(platform_info).get("datasetNameDelimiter") or "")
