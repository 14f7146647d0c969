"""Says in plain words what an assertion checks."""

import re

import orjson

from streams.model.metamodel.schema import Json
from streams.model.text import shortened
from streams.projections.health.subjects import asserted_columns, definition_of

_NATIVE = "_NATIVE_"
_QUOTED = re.compile(r"""["']([^"']+)["']""")
_OPERATORS = {
    "BETWEEN": "is between {minValue} and {maxValue}",
    "LESS_THAN": "is less than {value}",
    "LESS_THAN_OR_EQUAL_TO": "is at most {value}",
    "GREATER_THAN": "is more than {value}",
    "GREATER_THAN_OR_EQUAL_TO": "is at least {value}",
    "EQUAL_TO": "is {value}",
    "NOT_EQUAL_TO": "is not {value}",
    "NULL": "is always null",
    "NOT_NULL": "is never null",
    "CONTAIN": "contains {value}",
    "END_WITH": "ends with {value}",
    "START_WITH": "starts with {value}",
    "REGEX_MATCH": "matches {value}",
    "IN": "is one of {value}",
    "NOT_IN": "is none of {value}",
    "IS_TRUE": "is true",
    "IS_FALSE": "is false",
}
# Other measures are named by their own words, as in "the null count".
_MEASURES = {
    "UNIQUE_COUNT": "number of distinct values",
    "UNIQUE_PROPORTION": "share of distinct values",
    "UNIQUE_PROPOTION": "share of distinct values",  # DataHub's first spelling
    "NULL_PROPORTION": "share of nulls",
    "STDDEV": "standard deviation",
    "MIN": "minimum",
    "MAX": "maximum",
    "COLUMNS": "list of columns",
}
_SCHEMAS = {"SUPERSET": "has at least", "SUBSET": "has at most"}
_VOLUMES = {
    "rowCountTotal": "The row count",
    "rowCountChange": "The change in the row count",
    "incrementingSegmentRowCountTotal": "The newest segment's row count",
    "incrementingSegmentRowCountChange": "The change in the newest segment's row count",
}


def check_of(info: Json) -> str | None:
    """Such as "id is never null". None where only the producer knows what it checks."""
    definition, columns = definition_of(info), ", ".join(asserted_columns(info))
    if volume := next((name for name in _VOLUMES if name in definition), None):
        rule = definition[volume]
        return _compared(_VOLUMES[volume], rule, "%" * (rule.get("type") == "PERCENTAGE"))
    if "schedule" in definition:
        return _freshness(definition)
    if "schema" in definition:
        verb = _SCHEMAS.get(definition.get("compatibility", ""), "has exactly")
        return f"The schema {verb} the expected columns"
    if "statement" in definition:
        subject = "The change in" if definition.get("type") == "METRIC_CHANGE" else "The result of"
        return _compared(
            f"{subject} a query", definition, "%" * (definition.get("changeType") == "PERCENTAGE")
        )
    rule = definition.get("fieldValuesAssertion") or definition.get("fieldMetricAssertion") or definition
    return _standard(rule, columns) or _dbt_freshness(info.get("customProperties", {}))


def native_name(info: Json) -> str | None:
    """The producer's name for the kind of check, such as `not_null`."""
    name: str | None = definition_of(info).get("nativeType") or info.get("customAssertion", {}).get("type")
    return name


def name_of(info: Json) -> str:
    """Its description, or else what it checks."""
    if name := info.get("description", "").strip() or check_of(info):
        return name
    kind = native_name(info) or f"{_words(info.get('type', 'CUSTOM')).capitalize()} test"
    columns = ", ".join(asserted_columns(info))
    return f"{kind} on {columns}" if columns else kind


def _standard(rule: Json, columns: str) -> str | None:
    measure = rule.get("aggregation") or rule.get("metric") or rule.get("transform", {}).get("type")
    native, parameters = rule.get("nativeType", ""), rule.get("nativeParameters", {})
    if native.startswith("relationships") and columns and {"to", "field"} <= parameters.keys():
        names = _QUOTED.findall(parameters["to"])  # dbt's `ref('customers')` or `source('shop', 'customers')`
        return f"Each {columns} is found in {'.'.join([*(names or [parameters['to']]), parameters['field']])}"
    if measure == _NATIVE:
        return None
    if measure in (None, "IDENTITY"):
        return _compared(columns, rule) if columns else None
    if columns and measure.startswith("UNIQUE_PROPO") and _compared("", rule) in (" is 1", " is 1.0"):
        return f"{columns} is unique"
    subject = f"The {_MEASURES.get(measure) or _words(measure)}"
    return _compared(f"{subject} of {columns}" if columns else subject, rule)


def _compared(subject: str, rule: Json, unit: str = "") -> str | None:
    given = rule.get("parameters", {})  # it may also hold fields that the schema lacks
    values = {
        it: _value(given[it]["value"]) + unit for it in ("value", "minValue", "maxValue") if it in given
    }
    try:
        return f"{subject} {_OPERATORS[rule['operator']].format_map(values)}"
    except KeyError:  # the operator is the producer's own, or a parameter was not sent
        return None


def _value(text: str) -> str:
    """A set of values is sent as a JSON list."""
    try:
        items = orjson.loads(text) if text.startswith("[") else [text]
    except orjson.JSONDecodeError:
        items = [text]
    return shortened(", ".join(it if isinstance(it, str) else orjson.dumps(it).decode() for it in items))


def _freshness(definition: Json) -> str:
    subject = "It runs" if definition.get("type") == "DATA_JOB_RUN" else "It is updated"
    schedule = definition["schedule"]
    if interval := schedule.get("fixedInterval"):
        return f"{subject} at least every {_period(str(interval.get('multiple', 1)), interval['unit'])}"
    if cron := schedule.get("cron"):
        return f"{subject} on the schedule {cron['cron']} ({cron['timezone']})"
    return f"{subject} between one check and the next"


def _dbt_freshness(properties: Json) -> str | None:
    for level in ("error", "warn"):
        count, unit = (properties.get(f"{level}_after_{part}") for part in ("count", "period"))
        if count and unit:
            return f"It is updated at least every {_period(count, unit)}"
    return None


def _period(count: str, unit: str) -> str:
    return unit.lower() if count == "1" else f"{count} {unit.lower()}s"


def _words(constant: str) -> str:
    return constant.replace("_", " ").lower()
