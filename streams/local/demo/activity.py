"""Two months of the demo's profiles, usage and passing tests, and one incident that was resolved."""

from collections.abc import Iterator

from streams.local.demo.aspects import Entity, Record
from streams.local.demo.shop import DAILY_REVENUE, OVERVIEW, REVENUE_CHART, STG_ORDERS

_DAY = 86_400_000
_DAYS_AGO = range(60, 0, -1)
_TESTED_DAYS = range(30, 0, -1)
_DUPLICATED = (13, 12)
_FAILURES: dict[str, Record] = {
    "net_revenue": {"actualAggValue": 48381.5},
    "order_id": {"unexpectedCount": 812},
}
_ACCOUNTS = {"looker": "Looker", "monthly-close": "Monthly close", "notebooks": "Notebooks"}
_DAILY = {"eventGranularity": {"unit": "DAY", "multiple": 1}}


def records(now: int) -> Iterator[Record]:
    for account, name in _ACCOUNTS.items():
        info = {"active": True, "displayName": name, "title": "Service account"}
        yield from Entity(f"urn:li:corpuser:{account}", {"corpUserInfo": info}).records()
    for ago in _DAYS_AGO:
        yield from _profiles(now - ago * _DAY, ago)
        yield from _usage((now // _DAY - ago) * _DAY, ago)
    yield from _tests(now)
    yield from _incident(now)


def _profiles(time: int, ago: int) -> Iterator[Record]:
    days, orders = 420 - ago, 310_000 - 820 * ago + 90 * (ago % 7)
    rows = days * 14
    columns = (("day", 0, days), ("country", 37, 14), ("order_count", 0, 212), ("net_revenue", 0, rows - 96))
    fields = [
        {"fieldPath": name, "nullCount": nulls, "uniqueCount": unique} for name, nulls, unique in columns
    ]
    fields[1] |= {"sampleValues": ["DE", "FR", "NL"]}
    fields[2] |= {"min": "1", "max": "388", "mean": "52.7", "median": "31"}
    fields[3] |= {"min": "-214.5", "max": "24190.8", "mean": "3105.2", "median": "1822.4"}
    for table, count, more in ((DAILY_REVENUE, rows, {"fieldProfiles": fields}), (STG_ORDERS, orders, {})):
        profile = {"timestampMillis": time, "rowCount": count, "sizeInBytes": count * 46, **more}
        yield from Entity(table.urn, {"datasetProfile": profile}).records()


def _usage(day: int, ago: int) -> Iterator[Record]:
    is_weekend = (day // _DAY + 3) % 7 >= 5
    counts = [8 + ago % 3] if is_weekend else [52 + ago * 7 % 23 - ago // 4, 14 + ago % 5, 6][: 2 + ago % 2]
    total, window = sum(counts), {"timestampMillis": day, **_DAILY}
    users = [{"user": f"urn:li:corpuser:{it}", "count": n} for it, n in zip(_ACCOUNTS, counts, strict=False)]
    shares = {"net_revenue": 1, "day": 1, "country": 3, "order_count": 4}
    usage = window | {
        "totalSqlQueries": total,
        "uniqueUserCount": len(users),
        "userCounts": users,
        "fieldCounts": [{"fieldPath": name, "count": total // part} for name, part in shares.items()],
    }
    yield from Entity(DAILY_REVENUE.urn, {"datasetUsageStatistics": usage}).records()
    views = window | {"viewsCount": counts[0] // 2, "uniqueUserCount": counts[0] // 6}
    yield from Entity(OVERVIEW.urn, {"dashboardUsageStatistics": views}).records()
    yield from Entity(REVENUE_CHART.urn, {"chartUsageStatistics": views}).records()


def _tests(now: int) -> Iterator[Record]:
    rules = (
        (DAILY_REVENUE, "day", "IDENTITY", "NOT_NULL", None),
        (DAILY_REVENUE, "order_count", "MIN", "GREATER_THAN", "0"),
        (DAILY_REVENUE, "net_revenue", "MAX", "LESS_THAN", "40000"),
        (STG_ORDERS, "order_id", "UNIQUE_PROPORTION", "EQUAL_TO", "1.0"),
    )
    for table, column, measure, operator, value in rules:
        urn = f"urn:li:assertion:check-{column}"
        rule = {"dataset": table.urn, "scope": "DATASET_COLUMN", "fields": [table.column(column)]}
        rule |= {"aggregation": measure, "operator": operator}
        parameters = {"parameters": {"value": {"value": value, "type": "NUMBER"}}} if value else {}
        info = {"type": "DATASET", "datasetAssertion": rule | parameters}
        yield from Entity(urn, {"assertionInfo": info}).records()
        for ago in _TESTED_DAYS:
            failure = _FAILURES.get(column)
            result = {"type": "FAILURE", **failure} if failure and ago in _DUPLICATED else {"type": "SUCCESS"}
            event = {"timestampMillis": now - ago * _DAY, "runId": f"nightly-{ago}", "status": "COMPLETE"}
            event |= {"assertionUrn": urn, "asserteeUrn": table.urn, "result": result}
            yield from Entity(urn, {"assertionRunEvent": event}).records()


def _incident(now: int) -> Iterator[Record]:
    began, ended = ({"time": now - ago * _DAY, "actor": "urn:li:corpuser:datahub"} for ago in _DUPLICATED)
    status = {
        "state": "RESOLVED",
        "stage": "FIXED",
        "message": "The day was loaded again.",
        "lastUpdated": ended,
    }
    info = {
        "type": "VOLUME",
        "title": "A day's orders were loaded twice",
        "description": "A retry of `load_orders` appended its rows again, which doubled one day's revenue.",
        "entities": [STG_ORDERS.urn, DAILY_REVENUE.urn],
        "priority": 1,
        "status": status,
        "created": began,
    }
    return Entity("urn:li:incident:orders-loaded-twice", {"incidentInfo": info}).records()
