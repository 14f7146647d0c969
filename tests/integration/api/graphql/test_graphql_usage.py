"""Statistics of usage and operations, through GraphQL and through Rest.li."""

import time
from types import SimpleNamespace

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.service.write.proposals import write
from streams.storage.mysql.entities.points import MysqlPoints
from streams.storage.postgres.entities import points
from tests.support.samples import dataset, unique

DAY = 86_400_000
TODAY = time.time_ns() // 1_000_000 // DAY * DAY
ANN, BOB = "urn:li:corpuser:ann", "urn:li:corpuser:bob"


def ago(days):
    return TODAY - days * DAY


def daily(days_ago, **fields):
    return {"timestampMillis": ago(days_ago), "eventGranularity": {"unit": "DAY", "multiple": 1}, **fields}


def operation(reported, happened, kind, **more):
    return {"timestampMillis": ago(reported), "lastUpdatedTimestamp": happened, "operationType": kind, **more}


def store(backend, urn, aspect, *values):
    write(backend, [propose(urn, aspect, value) for value in values], Origin())


@pytest.fixture(scope="module")
def used(backend):
    name = unique()
    it = SimpleNamespace(table=dataset(name), idle=dataset(f"{name}.idle"))
    it.dashboard, it.chart = (f"urn:li:{kind}:(looker,{name})" for kind in ("dashboard", "chart"))
    store(
        backend,
        it.table,
        "datasetUsageStatistics",
        daily(100, totalSqlQueries=50, userCounts=[{"user": ANN, "count": 50}]),
        daily(
            4,
            totalSqlQueries=3,
            uniqueUserCount=2,
            topSqlQueries=["select id"],
            userCounts=[{"user": ANN, "count": 1}, {"user": BOB, "count": 2, "userEmail": "bob@example.com"}],
            fieldCounts=[{"fieldPath": "id", "count": 3}],
        ),
        daily(
            2,
            totalSqlQueries=4,
            userCounts=[{"user": BOB, "count": 4}],
            fieldCounts=[{"fieldPath": "id", "count": 1}],
        ),
    )
    store(
        backend,
        it.table,
        "operation",
        operation(90, ago(90), "CREATE"),
        *(operation(reported, ago(3), "INSERT") for reported in (3, 2)),
        operation(1, ago(3) + 1, "INSERT"),
        operation(0, ago(1), "CUSTOM", customOperationType="VACUUM"),
    )
    for urn, aspect in ((it.dashboard, "dashboardUsageStatistics"), (it.chart, "chartUsageStatistics")):
        store(
            backend,
            urn,
            aspect,
            {"timestampMillis": ago(60), "viewsCount": 700},
            {"timestampMillis": ago(50), "viewsCount": 900}
            | ({"lastViewedAt": 7} if urn == it.dashboard else {}),
            daily(40, viewsCount=100),
            daily(
                2, viewsCount=5, userCounts=[{"user": ANN, "viewsCount": 1}, {"user": BOB, "viewsCount": 4}]
            ),
            daily(1, viewsCount=1, userCounts=[{"user": ANN, "viewsCount": 1}]),
        )
    return it


def field(ask, urn, selection):
    (value,) = ask.entity(urn, f"... on {urn.split(':')[2].title()} {{ {selection} }}").values()
    return value


def test_a_datasets_usage_is_given_by_day_and_in_all(ask, used):
    found = field(
        ask,
        used.table,
        """usageStats(range: MONTH) {
          buckets { bucket duration resource metrics { totalSqlQueries uniqueUserCount topSqlQueries } }
          aggregations { totalSqlQueries uniqueUserCount users { user { urn } count userEmail }
            fields { fieldName count } } }""",
    )
    metrics = {4: (3, 2, ["select id"]), 3: (None, None, None), 2: (4, None, None)}
    assert found["buckets"] == [
        {
            "bucket": ago(days),
            "duration": "DAY",
            "resource": used.table,
            "metrics": dict(
                zip(("totalSqlQueries", "uniqueUserCount", "topSqlQueries"), values, strict=True)
            ),
        }
        for days, values in metrics.items()
    ]
    assert found["aggregations"] == {
        "totalSqlQueries": 7,
        "uniqueUserCount": 2,
        "users": [
            {"user": {"urn": BOB}, "count": 6, "userEmail": "bob@example.com"},
            {"user": {"urn": ANN}, "count": 1, "userEmail": None},
        ],
        "fields": [{"fieldName": "id", "count": 4}],
    }
    for arguments, total in (("range: ALL", 57), (f"range: ALL, startTimeMillis: {ago(3)}", 4)):
        found = field(ask, used.table, f"usageStats({arguments}) {{ aggregations {{ totalSqlQueries }} }}")
        assert found == {"aggregations": {"totalSqlQueries": total}}


def test_restli_gives_the_same_usage(ask, used):
    def query(action, **body):
        return ask.http.post(
            f"/usageStats?action={action}", json={"resource": used.table, "duration": "DAY"} | body
        )

    recent = query("queryRange", rangeFromEnd="MONTH").json()["value"]
    assert recent == query("query", startTime=ago(4), endTime=ago(2)).json()["value"]
    assert recent["aggregations"] == {
        "totalSqlQueries": 7,
        "uniqueUserCount": 2,
        "users": [{"user": BOB, "count": 6, "userEmail": "bob@example.com"}, {"user": ANN, "count": 1}],
        "fields": [{"fieldName": "id", "count": 4}],
    }
    assert query("query", maxBuckets=1).json()["value"]["buckets"] == [
        {"bucket": ago(2), "duration": "DAY", "resource": used.table, "metrics": {"totalSqlQueries": 4}}
    ]
    assert query("query", resource=used.idle).json()["value"]["buckets"] == []
    for wrong, cause in (({"timeZone": "Mars"}, "time zone"), ({"resource": used.chart}, "not an aspect")):
        reply = query("query", **wrong)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True)


def test_summaries_cover_the_last_month(ask, used):
    users = "uniqueUserCountLast30Days topUsersLast30Days { urn }"
    both = {"uniqueUserCountLast30Days": 2, "topUsersLast30Days": [{"urn": BOB}, {"urn": ANN}]}
    none = {"uniqueUserCountLast30Days": 0, "topUsersLast30Days": []}

    for urn, expected in ((used.table, both | {"queries": 7}), (used.idle, none | {"queries": None})):
        assert field(ask, urn, f"statsSummary {{ queries: queryCountLast30Days {users} }}") == expected
    for urn in (used.dashboard, used.chart):
        found = field(ask, urn, f"statsSummary {{ viewCount viewCountLast30Days {users} }}")
        assert found == both | {"viewCount": 900, "viewCountLast30Days": 6}


def test_an_operation_that_is_reported_twice_counts_once(ask, used):
    counts = "totalOperations totalInserts totalCreates totalCustoms customOperationsMap { key value }"
    found = field(
        ask,
        used.table,
        f"""operationsStats {{ aggregations {{ {counts} }}
          buckets {{ bucket aggregations {{ totalOperations }} }} }}""",
    )
    assert found["aggregations"] == {
        "totalOperations": 3,
        "totalInserts": 2,
        "totalCreates": None,
        "totalCustoms": 1,
        "customOperationsMap": [{"key": "VACUUM", "value": 1}],
    }
    assert [(it["bucket"], it["aggregations"]["totalOperations"]) for it in found["buckets"]] == [
        (ago(3), 2),
        (ago(1), 1),
    ]
    yearly = field(ask, used.table, "operationsStats(input: {range: YEAR}) { aggregations { totalCreates } }")
    assert yearly == {"aggregations": {"totalCreates": 1}}


def test_the_oldest_points_are_given(ask, used):
    oldest = "operation: oldestOperationTime usage: oldestDatasetUsageTime profile: oldestDatasetProfileTime"
    found = field(ask, used.table, f"timeseriesCapabilities {{ assetStats {{ {oldest} }} }}")
    assert found == {"assetStats": {"operation": ago(90), "usage": ago(100), "profile": None}}


def test_a_dashboards_running_totals_are_apart_from_its_days(ask, used):
    found = field(
        ask,
        used.dashboard,
        f"""usageStats(startTimeMillis: {ago(70)}, endTimeMillis: {ago(2)}, limit: 1) {{
          metrics {{ timestampMillis viewsCount lastViewed }} buckets {{ metrics {{ viewsCount }} }}
          aggregations {{ viewsCount executionsCount users {{ user {{ urn }} viewsCount }} }} }}""",
    )
    assert found["metrics"] == [{"timestampMillis": ago(50), "viewsCount": 900, "lastViewed": 7}]
    assert [each["metrics"]["viewsCount"] for each in found["buckets"]] == [100, *[None] * 37, 5]
    assert found["aggregations"] == {
        "viewsCount": 105,
        "executionsCount": None,
        "users": [{"user": {"urn": BOB}, "viewsCount": 4}, {"user": {"urn": ANN}, "viewsCount": 1}],
    }


def test_a_page_takes_one_query_a_field_and_one_entitys_fault_is_its_own(ask, backend, monkeypatch):
    urns = [dataset(unique()) for _ in range(6)]
    for count, urn in enumerate(urns):
        store(backend, urn, "datasetUsageStatistics", daily(1, totalSqlQueries=count))
        store(backend, urn, "operation", operation(1, 2**62 if count == 2 else ago(1), "DROP"))
    scans = []
    for owner, name in ((points, "_scan"), (MysqlPoints, "_series")):
        scan = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, scan=scan: scans.append(1) or scan(*given))

    reply = ask.post(
        """query ($urns: [String!]!) { entities(urns: $urns) { ... on Dataset {
          statsSummary { queryCountLast30Days } operationsStats { aggregations { totalDrops } } } } }""",
        urns=urns,
    ).json()

    entities = reply["data"]["entities"]
    assert [each["statsSummary"]["queryCountLast30Days"] for each in entities] == list(range(6))
    assert [bool(each["operationsStats"]) for each in entities] == [True, True, False, True, True, True]
    assert ["in no calendar" in each["message"] for each in reply["errors"]] == [True]
    assert len(scans) == 2


def test_a_limited_token_learns_nothing_of_others_usage(backend, ask_as, used):
    reader = dataset(unique())
    store(backend, reader, "siblings", {"siblings": [used.table], "primary": True})
    ask = ask_as(f"read={reader}")
    fields = ("usageStats", "statsSummary", "operationsStats", "timeseriesCapabilities")
    selection = " ".join(f"{name} {{ __typename }}" for name in fields)

    found = field(ask, reader, f"siblings {{ siblings {{ ... on Dataset {{ {selection} }} }} }}")

    assert found == {"siblings": [dict.fromkeys(fields)]}
    body = {"resource": used.table, "duration": "DAY"}
    assert ask.http.post("/usageStats?action=query", json=body, headers=ask.headers).status_code == 403
