"""Finds the subjects of an assertion, an incident or a contract: the entities that it is about."""

from collections.abc import Callable

from streams.model.metamodel.annotations import value_at
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import column_name, split_column

ASSERTION_INFO, INCIDENT_INFO, CONTRACT = "assertionInfo", "incidentInfo", "dataContractProperties"
# The aspect that names the subjects, for each type that has them.
SUBJECTS_IN = {"assertion": ASSERTION_INFO, "incident": INCIDENT_INFO, "dataContract": CONTRACT}

# The field of `assertionInfo` that defines each type of assertion.
_DEFINITIONS = {
    "DATASET": "datasetAssertion",
    "FRESHNESS": "freshnessAssertion",
    "VOLUME": "volumeAssertion",
    "SQL": "sqlAssertion",
    "FIELD": "fieldAssertion",
    "DATA_SCHEMA": "schemaAssertion",
    "CUSTOM": "customAssertion",
}
_COLUMN_PATHS = (
    ("fieldPath",),
    ("fieldValuesAssertion", "field", "path"),
    ("fieldMetricAssertion", "field", "path"),
)


def asserted_entity(info: Json) -> str | None:
    definition = definition_of(info)
    return definition.get("dataset") or definition.get("entity") or info.get("entityUrn")


def asserted_columns(info: Json) -> list[str]:
    """The names of the columns that an assertion checks."""
    definition = definition_of(info)
    urns = filter(None, (definition.get("field"), *definition.get("fields", ())))
    paths = [column[1] for urn in urns if (column := split_column(urn))]
    paths += [value_at(definition, path) for path in _COLUMN_PATHS]
    return list(dict.fromkeys(map(column_name, filter(None, paths))))


def subjects_in(aspect: str, value: Json) -> list[str]:
    """The subjects in a value of one of the three aspects. An empty value has none."""
    return list(dict.fromkeys(filter(None, _SUBJECTS[aspect](value))))


def definition_of(info: Json) -> Json:
    """The part of an `assertionInfo` that defines its type of assertion."""
    names = (_DEFINITIONS.get(info.get("type", "")), *_DEFINITIONS.values())
    return next((info[name] for name in names if name and name in info), {})


_SUBJECTS: dict[str, Callable[[Json], list[str | None]]] = {
    ASSERTION_INFO: lambda info: [asserted_entity(info)],
    INCIDENT_INFO: lambda info: info.get("entities", []),
    CONTRACT: lambda properties: [properties.get("entity")],
}
