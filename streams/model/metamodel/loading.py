"""Reads the model from .avsc files: DataHub's, then ours, then the user's."""

import importlib.util
import json
from functools import cache
from pathlib import Path

import orjson

from streams.errors import Fatal
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json, parse_record


@cache
def load_model(custom_folder: Path | None = None) -> Model:
    shipped = [*sorted(_datahub_folder().glob("*.avsc")), *sorted(_our_folder().glob("*.avsc"))]
    custom = sorted(custom_folder.rglob("*.avsc")) if custom_folder else []
    return Model([*(orjson.loads(path.read_bytes()) for path in shipped), *map(_read_custom, custom)])


def _datahub_folder() -> Path:
    # Found without importing it: the import takes seconds and reports telemetry.
    package = importlib.util.find_spec("datahub")
    if package is None or package.origin is None:
        raise Fatal("the acryl-datahub package, which holds the metadata model, is not installed")
    return Path(package.origin).parent / "metadata" / "schemas"


def _our_folder() -> Path:
    package = Path(__file__).parents[2]
    in_wheel = package / "schemas"
    return in_wheel if in_wheel.is_dir() else package.parent / "schemas"


def _read_custom(path: Path) -> Json:
    try:
        schema: Json = json.loads(path.read_bytes())
        parse_record(schema)
        if not isinstance(schema.get("Aspect", {}).get("name"), str):
            raise Fatal('it needs an annotation such as "Aspect": {"name": "myAspect"}')
    except KeyError as error:
        raise Fatal(f"{path}: the key {error} is missing") from None
    except (Fatal, OSError, ValueError, TypeError, AttributeError) as error:
        raise Fatal(f"{path}: {error}") from None
    return schema
