"""Tests, their results and incidents, as the Health tab lists them."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.text import shortened
from streams.projections.health.subjects import ASSERTION_INFO, asserted_columns, asserted_entity
from streams.projections.health.summaries import RUN_SUMMARY, last_run_time
from streams.projections.health.wording import check_of, name_of, native_name
from streams.projections.views.secrets import MASK, is_secret, masked
from streams.projections.views.table_profiles import partition_of

CHECK_ASPECTS = (ASSERTION_INFO, RUN_SUMMARY, "dataPlatformInstance")

# The worst first. One with no result is unknown, and so comes before those that pass.
_STATUSES = ("FAILING", "ERROR", "NO_RESULT", "INIT", "PASSING")
_MEASURED = {
    "severity": "Severity",
    "actualAggValue": "Value found",
    "rowCount": "Rows checked",
    "unexpectedCount": "Unexpected rows",
    "missingCount": "Missing rows",
}
_MAX_DETAILS, _MAX_DETAIL_LENGTH = 30, 2_000


class Check(Struct, frozen=True, kw_only=True):
    urn: str
    name: str
    # What it checks, where the name does not say that.
    check: str | None
    native_name: str | None
    entity: str | None
    columns: list[str]
    platform: str | None
    status: str
    last_run: int | None

    def order(self) -> tuple[int, list[str], str]:
        return _STATUSES.index(self.status), self.columns, self.name


class Result(Struct, frozen=True):
    time: int
    type: str | None
    details: list[tuple[str, str]]
    address: str | None


class Incident(Struct, frozen=True, kw_only=True):
    urn: str
    title: str | None
    description: str | None
    type: str
    priority: int | None  # 0 is the highest
    state: str
    stage: str | None
    message: str | None
    started: int
    raised_by: str
    updated: int
    updated_by: str
    assignees: list[str]

    def order(self) -> tuple[bool, int]:
        return (False, -self.started) if self.state == "ACTIVE" else (True, -self.updated)


def check_from(urn: str, values: Mapping[str, Json], can_read: Callable[[str], bool]) -> Check:
    info, summary = values.get(ASSERTION_INFO, {}), values.get(RUN_SUMMARY, {})
    name, check, native = name_of(info), check_of(info), native_name(info)
    return Check(
        urn=urn,
        name=name,
        check=None if check == name else check,
        native_name=None if native and name.startswith(native) else native,
        entity=entity if (entity := asserted_entity(info)) and can_read(entity) else None,
        columns=asserted_columns(info),
        platform=values.get("dataPlatformInstance", {}).get("platform"),
        status=summary.get("assertionStatus", "NO_RESULT"),
        last_run=last_run_time(summary),
    )


def result_from(event: Json) -> Result:
    result = event.get("result", {})
    error = result.get("error", {})
    details = [(label, str(result[field])) for field, label in _MEASURED.items() if field in result]
    details += [("Error", error["type"])] if error else []
    details += [("Partition", partition)] if (partition := partition_of(event)) else []
    details += [*error.get("properties", {}).items(), *result.get("nativeResults", {}).items()]
    shown = [
        (name, MASK if is_secret(name) else masked(shortened(text, _MAX_DETAIL_LENGTH)))
        for name, text in details[:_MAX_DETAILS]
    ]
    return Result(event["timestampMillis"], result.get("type"), shown, result.get("externalUrl"))


def incident_from(urn: str, info: Json) -> Incident:
    status = info["status"]
    return Incident(
        urn=urn,
        title=info.get("title"),
        description=info.get("description"),
        type=info.get("customType") or info["type"].replace("_", " ").capitalize().replace("Sql", "SQL"),
        priority=info.get("priority"),
        state=status["state"],
        stage=status.get("stage"),
        message=status.get("message"),
        started=info.get("startedAt") or info["created"]["time"],
        raised_by=info["created"]["actor"],
        updated=status["lastUpdated"]["time"],
        updated_by=status["lastUpdated"]["actor"],
        assignees=[each["actor"] for each in info.get("assignees", ())],
    )
