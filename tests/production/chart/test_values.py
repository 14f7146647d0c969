"""What the chart makes of its values, by `helm template`."""

import json
from typing import get_args

import pytest
import yaml
from pydantic import SecretStr

from streams.config import ENV_PREFIX, Settings
from streams.service.pipeline.roles import DEFAULT_WORKERS
from tests.production.chart.cluster import pod_templates, render, template
from tests.production.chart.guide import code_under
from tests.production.chart.values import AUTOSCALED, DEFAULTS, LEAST, MOST, OIDC, PROMETHEUS, RECIPE, SECRET
from tests.support.prometheus import DASHBOARD, RULES_FILE, promtool

FIELDS = {ENV_PREFIX + name.upper(): field for name, field in Settings.model_fields.items()}
SECRETS = {name for name, field in FIELDS.items() if SecretStr in get_args(field.annotation)}
APART = {"followers": {"enabled": False}}


def pods(values):
    return {name: it["spec"] for name, it in pod_templates(render(LEAST | values).values()).items()}


def env_of(pod):
    return {it["name"]: it.get("value") or it["valueFrom"] for it in pod["containers"][0]["env"]}


def refusal(values):
    done = template(values)
    assert done.returncode == 1
    return done.stderr


def test_by_default_the_default_workers_run_and_the_api_asks_for_tokens():
    found = pods({})
    assert found.keys() == {"api", *DEFAULT_WORKERS, "migrate", "verify"}
    assert env_of(found["api"])["STREAMS_API_TOKENS"] == "true"
    assert "STREAMS_API_ALLOW_OPEN" not in env_of(found["api"])
    assert {it["automountServiceAccountToken"] for it in found.values()} == {False}


def test_roles_that_do_not_run_are_named_to_every_process():
    found = pods({"workers": APART | {"events": {"enabled": False}, "openlineage": {"enabled": False}}})
    assert found.keys() == {"api", "writer", "search", "graph", "migrate", "verify"}
    assert {env_of(it)["STREAMS_UNUSED_ROLES"] for it in found.values()} == {"openlineage,events"}


def test_every_value_is_a_setting_and_every_secret_setting_has_one():
    def example(key, default):
        named = {"securityProtocol": "SSL", "saslMechanism": "PLAIN"}
        return (
            {"a": ["read"]}
            if key.endswith("Privileges")
            else SECRET
            if default == {}
            else named.get(key, "x")
        )

    groups = ("database", "kafka", "search", "registry", "neo4j", "oidc")
    values = {it: {key: example(key, default) for key, default in DEFAULTS[it].items()} for it in groups}
    found = pods(values | {"api": {"publicUrl": "https://catalogue.example.com"}})
    env = env_of(found["api"])
    assert env.keys() - FIELDS.keys() == set()
    assert {
        name for name, it in env.items() if it == {"secretKeyRef": {"name": "ours", "key": "it"}}
    } == SECRETS
    [sources] = [it["projected"]["sources"] for it in found["api"]["volumes"] if "projected" in it]
    files = {f"/etc/streams/{it['secret']['items'][0]['path']}" for it in sources}
    assert files == {it for name, it in env.items() if name.endswith("_FILE")}
    assert [name for name in env_of(found["writer"]) if "OIDC" in name] == []


def test_a_components_own_values_go_over_the_common_ones():
    writer = {
        "env": {"STREAMS_KAFKA_USERNAME": SECRET, "STREAMS_LOG_LEVEL": ""},
        "resources": {"limits": {"memory": "3Gi"}},
        "securityContext": {"readOnlyRootFilesystem": False},
    }
    env = {"STREAMS_KAFKA_USERNAME": "all", "STREAMS_LOG_LEVEL": "DEBUG", "STREAMS_BATCH_BYTES": 16777216}
    found = pods({"env": env, "workers": {"writer": writer}})
    assert env_of(found["followers"]).items() >= {name: str(it) for name, it in env.items()}.items()
    assert "secretKeyRef" in env_of(found["writer"])["STREAMS_KAFKA_USERNAME"]
    assert "STREAMS_LOG_LEVEL" not in env_of(found["writer"])
    [container] = found["writer"]["containers"]
    assert container["resources"] == DEFAULTS["pods"]["resources"] | writer["resources"]
    assert container["securityContext"] == DEFAULTS["pods"]["securityContext"] | writer["securityContext"]


def test_a_recipe_gets_its_token_and_nothing_of_the_products():
    objects = render(MOST)
    job = objects["CronJob", "streams-recipe-demo"]
    pod = pod_templates([job])["recipe-demo"]["spec"]
    assert (job["spec"]["concurrencyPolicy"], pod["serviceAccountName"]) == ("Forbid", "default")
    assert env_of(pod) == {
        "DATAHUB_GMS_TOKEN": {"secretKeyRef": {"name": "ours", "key": "it"}},
        "DATAHUB_GMS_URL": "http://streams-api:8080",
        "DATAHUB_TELEMETRY_ENABLED": "false",
        "HOME": "/tmp",
    }
    accounts = [
        it["metadata"]["annotations"] for (kind, _), it in objects.items() if kind == "ServiceAccount"
    ]
    assert [it.items() >= MOST["serviceAccount"]["annotations"].items() for it in accounts] == [True, True]


def test_an_autoscaler_stops_at_the_number_of_partitions():
    objects = render(LEAST | {"partitions": 7, "autoscaling": PROMETHEUS, "workers": {"writer": AUTOSCALED}})
    spec = objects["ScaledObject", "streams-writer"]["spec"]
    assert (spec["minReplicaCount"], spec["maxReplicaCount"]) == (1, 7)
    assert "replicas" not in objects["Deployment", spec["scaleTargetRef"]["name"]]["spec"]


def test_an_autoscalers_query_gives_the_lag_of_its_own_releases_slowest_role(tmp_path):
    workers = {"writer": AUTOSCALED, "followers": AUTOSCALED}
    objects = render(LEAST | {"autoscaling": PROMETHEUS, "workers": workers})
    lags = {
        ("streams", "streams-api-5d4f-a", "writer"): 10,
        ("streams", "streams-api-5d4f-b", "writer"): 10,
        ("streams", "streams-api-5d4f-a", "search"): 3,
        ("streams", "streams-api-5d4f-a", "events"): 5,
        ("streams", "streams-api-two-api-5d4f-a", "writer"): 99,
        ("other", "streams-api-5d4f-a", "writer"): 99,
    }
    name = 'streams_unapplied_records{{namespace="{}", pod="{}", role="{}"}}'
    series = [{"series": name.format(*labels), "values": str(lag)} for labels, lag in lags.items()]
    checks = []
    for worker, lag in {"writer": 10, "followers": 5}.items():
        [trigger] = objects["ScaledObject", f"streams-{worker}"]["spec"]["triggers"]
        checks.append({"expr": trigger["metadata"]["query"], "exp_samples": [{"value": lag}]})
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    done = promtool("test", "rules", tmp_path / "test.yml")
    assert done.returncode == 0, done.stdout


def test_the_guides_monitoring_ships_the_rules_and_the_dashboard_as_they_are():
    objects = render(LEAST | yaml.safe_load(code_under("Monitoring and autoscaling")))
    assert objects["PrometheusRule", "streams"]["spec"] == yaml.safe_load(RULES_FILE.read_text())
    assert [*map(json.loads, objects["ConfigMap", "streams-dashboard"]["data"].values())] == [DASHBOARD]
    monitor = objects["PodMonitor", "streams"]["spec"]
    for pod in pod_templates(it for it in objects.values() if it["kind"] == "Deployment").values():
        assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        ports = [it["name"] for it in pod["spec"]["containers"][0]["ports"]]
        assert monitor["podMetricsEndpoints"][0]["port"] in ports


def test_all_missing_values_are_named_at_once():
    assert "required: image.repository, image.tag, database.url, kafka.bootstrap, search.url" in refusal({})


def autoscaled(**more):
    return {"autoscaling": PROMETHEUS, "workers": {"writer": {"autoscaling": {"enabled": True, **more}}}}


def recipe(**more):
    return {"recipes": {"demo": RECIPE | more}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kafka": {"bootstrap": "k:9092", "pasword": SECRET}}, "'pasword' not allowed"),
        ({"workers": {"writer": {"resource": {}}}}, "'resource' not allowed"),
        ({"workers": {"writers": {}}}, "'writers' not allowed"),
        ({"workers": {"search": {"enabled": True}}}, "the followers play that role"),
        ({"workers": {"events": {"replicas": 2}}}, "the followers play that role"),
        ({"workers": APART | {"graph": {"enabled": False}}}, "workers.graph.enabled cannot be false"),
        ({"workers": {"neo4j": {"enabled": True}}}, "neo4j.url is not"),
        ({"workers": {"relay": {"replicas": 1}}}, "only with workers.relay.enabled"),
        ({"workers": {"writer": {"replicas": 13}}}, "replicas is 13, but partitions is 12"),
        (autoscaled(maxReplicas=13), "maxReplicas is 13, but partitions is 12"),
        (autoscaled(minReplicas=3, maxReplicas=2), "minReplicas is 3"),
        ({"workers": {"writer": AUTOSCALED}}, "needs autoscaling.prometheusUrl"),
        ({"workers": {"writer": AUTOSCALED | {"replicas": 2}}}, "would undo the autoscaler's work"),
        ({"env": {"STREAMS_PARTITIONS": 24}}, "env cannot hold STREAMS_PARTITIONS"),
        ({"env": {"STREAMS_SEARCH_CA_FILE": {"secret": "ours"}}}, "STREAMS_SEARCH_CA_FILE needs a key"),
        ({"api": {"tokens": False}, "ingress": {"host": "a.example.com"}}, "it cannot have an ingress"),
        ({"api": {"tokens": False}, "service": {"type": "LoadBalancer"}}, "other than ClusterIP"),
        ({"oidc": OIDC}, "set ingress.host or api.publicUrl"),
        ({"oidc": OIDC | {"groupPrivileges": {}}}, "nobody could sign in"),
        (recipe(token={}), "recipes.demo needs a token"),
        ({"recipes": {"x" * 40: RECIPE}}, "is too long"),
        ({"fullnameOverride": "x" * 35}, "at most 34"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_wrong_values_are_refused_with_their_cause(values, message):
    assert message in refusal(LEAST | values)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        *(({"env": {name: "hunter2"}}, name) for name in sorted(SECRETS)),
        ({"database": {"url": "postgresql://streams:hunter2@db/streams"}}, "/database/url"),
        ({"search": {"url": "https://streams:hunter2@search"}}, "STREAMS_SEARCH_URL"),
        (recipe(recipe={"source": {"config": {"password": "hunter2"}}}), '"password"'),
        (recipe(recipe={"source": {"config": {"uri": "mysql://me:hunter2@db"}}}), "in an address"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_secret_is_refused_as_text_and_is_not_repeated(values, name):
    said = refusal(LEAST | values)
    assert (name in said, "hunter2" in said) == (True, False)
