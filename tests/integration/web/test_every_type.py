"""One entity of each type in the corpus shows its main facts, and has no dead link."""

import re
from urllib.parse import parse_qs

import httpx
import pytest
from playwright.sync_api import expect

from streams.model.urns.urn import column_urn, entity_type_of
from streams.projections.views.places import is_named_only
from streams.service.read.entities import list_urns
from tests.support.browser import entity_page, watched_page
from tests.support.samples import dataset

# Each entity, and a text that each of these sections must have.
FACTS = {
    "urn:li:assertion:0331fa8a77015ca1a48d3a2fc90948fb": {
        "About": "StatusPassing",
        "Tested columns": "orders.customer_id",
        "Definition": "referential integrity to customers.customer_id",
    },
    "urn:li:chart:(looker,my_instance.example_chart)": {
        "About": "looker.example.com/charts/123",
        "Inputs": "my_table2",
    },
    "urn:li:container:5e359958be02ce647cd9ac196dbd4585": {
        "Description": "Comment for TEST_DB",
        "Contents": "TEST_SCHEMA",
    },
    "urn:li:corpGroup:bfoo": {"About": "bfoo@linkedin.com", "Members": "John Doe"},
    "urn:li:corpuser:jdoe": {"About": "jdoe@linkedin.com", "Member of": "bfoo", "Owns": "fct_users_created"},
    "urn:li:dashboard:(looker,my_instance.example_dashboard)": {
        "About": "https://looker.example.com/dashboards/123",
        "Charts": "chart2",
    },
    "urn:li:dataFlow:(airflow,myairflow.simple_dag,prod)": {"About": "airflow.example.com", "Jobs": "task_1"},
    "urn:li:dataJob:(urn:li:dataFlow:(airflow,myairflow.simple_dag,prod),task_1)": {
        "Inputs": "mydb.schema.tableA",
        "Outputs": "mydb.schema.tableD",
        "Runs after": "test_task",
    },
    "urn:li:dataPlatform:mongodb": {"Assets": "MongoDB"},
    "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka-connect,connect-instance-1)": {
        "Assets": "Kafka Connect"
    },
    "urn:li:dataProcessInstance:07a4aaeffa3875a24cccd1fec6fc7c8c": {
        "About": "OutcomeSuccess",
        "Inputs": "mydb.schema.tableB",
        "Outputs": "mydb.schema.tableD",
    },
    "urn:li:dataProduct:29f7e6b2c04b8b632892fe79aaf3b42e": {"Assets": "customer_360.public.orders"},
    "urn:li:dataType:datahub.urn": {"Description": "The URN of an entity"},
    dataset("calm-pagoda-323403.jaffle_shop.customers", "postgres"): {
        "Columns": "This is a unique identifier for a customer",
        "Definition": "{{ ref('stg_customers') }}",
        "Compiled SQL": "`jaffle_shop`.`stg_customers`",
    },
    "urn:li:domain:Data Engineering": {"Assets": "Example DAG"},
    "urn:li:entityType:datahub.dataset": {"Details": "datahub.dataset"},
    "urn:li:glossaryNode:ClientsAndAccounts": {"Description": "basic concepts", "Contents": "SavingAccount"},
    "urn:li:glossaryTerm:Clients-And-Accounts.Account": {
        "Inherits from": "Highly Confidential",
        "Contains": "Balance",
    },
    "urn:li:mlFeature:(test-2,some-feature-1)": {"About": "TypeText", "Inputs": "datahub-sagemaker-outputs"},
    "urn:li:mlFeatureTable:(urn:li:dataPlatform:sagemaker,test-1)": {
        "Primary keys": "id",
        "Features": "height",
    },
    "urn:li:mlModel:(urn:li:dataPlatform:sagemaker,the-second-model,PROD)": {
        "Training metrics": "some-metric1.0",
        "Hyperparameters": "parameter-1some-value",
        "Trained by": "a-training-job",
    },
    "urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,the-first-endpoint,PROD)": {
        "About": "In service"
    },
    "urn:li:mlModelGroup:(urn:li:dataPlatform:sagemaker,a-model-package-group,PROD)": {
        "Models": "the-second-model"
    },
    "urn:li:mlPrimaryKey:(user_features,user_id)": {"About": "Ordinal", "Key of": "user_features"},
    "urn:li:ownershipType:__system__technical_owner": {"Description": "Builds and runs"},
    "urn:li:platformResource:1cec84235c544a141e63dd2077da2562": {"Details": "test-1@looker.com"},
    "urn:li:post:326e42b3-2965-47d1-9660-50e513af7d6e": {"About": "https://datahub.com/events/"},
    "urn:li:query:test-query": {
        "Query": "SELECT * FROM db.SampleHiveDataset",
        "Subjects": "SampleHiveDataset",
    },
    column_urn(dataset("test_db.test_schema.view_1", "snowflake"), "COL_1"): {
        "Structured properties": "security: pii"
    },
    "urn:li:structuredProperty:snowflake.test_db.test_schema.my_tag_0": {
        "Applies to": "container",
        "Assets": "Snowflake",
    },
    "urn:li:tag:Legacy": {"Description": "no longer supported", "Tagged on a column": "SampleHdfsDataset"},
    "urn:li:versionSet:(mlmodel_test_model_versions,mlModel)": {"Versions": "MLflow"},
}


@pytest.fixture(scope="module")
def page(browser, corpus_site):
    with watched_page(browser, corpus_site.url) as page:
        yield page


@pytest.fixture(scope="module")
def client(corpus_site):
    with httpx.Client(base_url=f"{corpus_site.url}/api/web", timeout=120) as client:
        yield client


def test_each_stored_type_is_among_those_opened(corpus_site):
    backend = corpus_site.backend
    stored = {name for name in backend.model.entities if list_urns(backend, name, 0, 1, None)[0]}

    assert len(stored) > 25
    assert stored <= set(map(entity_type_of, FACTS))


@pytest.mark.parametrize("urn", FACTS, ids=entity_type_of)
def test_an_entity_shows_its_main_facts_and_each_link_leads_to_something(page, client, urn):
    page.goto(entity_page(urn))
    expect(page.locator(".urn")).to_have_text(urn)
    for title, text in FACTS[urn].items():
        heading = page.get_by_role("heading", name=re.compile(f"^{title}"))
        expect(page.locator("section").filter(has=heading).first).to_contain_text(text)
    expect(page.locator("[aria-busy]")).to_have_count(0)

    links = page.locator("main a").evaluate_all("all => all.map((it) => it.getAttribute('href'))")
    assert [it for it in links if not re.match(r"#/(entity|search)\?|https?://|mailto:", it)] == []
    for target in {parse_qs(it.partition("?")[2])["urn"][0] for it in links if it.startswith("#/entity")}:
        found = client.get("/entity", params={"urn": target}).raise_for_status().json()
        if not found["summaries"][target]["exists"] and not is_named_only(target):
            assert client.get("/members", params={"urn": target}).json()["results"], target
