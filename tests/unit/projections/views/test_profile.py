"""What an entity's page shows, from its aspects."""

import orjson
import pytest

from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Entity, StoredAspect
from streams.model.urns.urn import column_urn, entity_type_of
from streams.projections.views import facts
from streams.projections.views.profile import profile_of
from streams.projections.views.readable import OUTSIDE_TOKEN, SECRET, Reader
from streams.projections.views.secrets import MASK, masked
from tests.support.aspects import column, owners, schema, tags, typed
from tests.support.samples import dataset

TABLE, NODE = dataset("shop.orders", "snowflake"), dataset("shop.orders", "dbt")
NOON = 1_700_000_000_000


def entity(urn, revision=1, **aspects):
    stored = {
        name: StoredAspect(orjson.dumps(value), 1, revision, "", {"runId": "r"})
        for name, value in aspects.items()
    }
    return Entity(urn, entity_type_of(urn), revision, stored)


def page(model, urn, *others, **aspects):
    return profile_of(model, urn, {it.urn: it for it in (*others, entity(urn, **aspects))})


def edits(path, **edit):
    return {"editableSchemaFieldInfo": [{"fieldPath": path, **edit}]}


def test_a_custom_aspect_is_read_by_its_schema():
    def record(name, **fields):
        fields = [{"name": key} | (it if "default" in it else {"type": it}) for key, it in fields.items()]
        return {"type": "record", "name": name, "fields": fields}

    rule = record("Rule", column="string", maxRowCount="long")
    policy = record(
        "Policy",
        legalBasis={"type": "enum", "name": "Basis", "symbols": ["PUBLIC_TASK"]},
        reviewedAt="long",
        retentionTime="long",
        ticketId="long",
        reviewerUrn="string",
        wikiUrl="string",
        purgeSql="string",
        isStrict={"type": "boolean", "default": False},
        rules={"type": "array", "items": rule},
        vault=record("Vault", host="string", apiToken="string"),
    )
    value = {
        "legalBasis": "PUBLIC_TASK",
        "reviewedAt": NOON,
        "retentionTime": 86_400_000,
        "ticketId": 2**53 + 1,
        "reviewerUrn": "urn:li:corpuser:ana",
        "wikiUrl": "https://wiki.example.com/p",
        "purgeSql": "delete from t",
        "isStrict": False,
        "rules": [{"column": "id", "maxRowCount": 12_000}],
        "vault": {"host": "v1", "apiToken": "hunter2"},
        "sinceRemoved": ["x"],
    }
    aspect = Model([policy | {"Aspect": {"name": "policy"}}]).aspects["policy"]

    assert {it.label: it.value for it in Reader(lambda _: True).facts(aspect, value)} == {
        "Legal basis": ("text", "Public task"),
        "Reviewed at": ("time", NOON),
        "Retention time": ("text", "86400000"),
        "Ticket ID": ("text", "9007199254740993"),
        "Reviewer": ("entity", "urn:li:corpuser:ana"),
        "Wiki URL": ("address", "https://wiki.example.com/p"),
        "Purge SQL": ("code", "delete from t"),
        "Rules": ("table", (["Column", "Max row count"], [[("text", "id"), ("text", "12,000")]])),
        "Vault: Host": ("text", "v1"),
        "Vault: API token": SECRET,
        "Since removed": ("list", [("text", "x")]),
    }


def test_each_path_in_the_tables_is_in_the_model(model):
    def exists(kind, steps):
        fields = getattr(kind, "fields", {})
        return not steps or (steps[0] in fields and exists(fields[steps[0]].type, steps[1:]))

    def is_known(path):
        name, *steps = path.split(".")
        return any(exists(it.record, steps) for it in model.aspects.values() if name in ("*", it.name))

    assert [path for path in (*facts.TITLES, *facts.LEFT_OUT) if not is_known(path)] == []


def test_a_dashboards_charts_are_listed_once_and_audit_noise_is_left_out(model):
    first, second = "urn:li:chart:(looker,1)", "urn:li:chart:(looker,2)"
    nobody = {"time": 0, "actor": "urn:li:corpuser:unknown"}
    edges = [{"destinationUrn": it, "created": nobody | {"time": NOON}} for it in (first, second)]
    info = {"title": "Sales", "description": "By day", "charts": [first], "chartEdges": edges}
    found = page(
        model, "urn:li:dashboard:(looker,1)", dashboardInfo=info | {"lastModified": {"created": nobody}}
    )

    assert [(it.title, it.value) for it in found.facts] == [
        ("Charts", ("list", [("entity", first), ("entity", second)]))
    ]
    assert (found.description, found.details) == ("By day", [])


@pytest.mark.parametrize(
    ("urn", "aspect", "value"),
    [
        ("urn:li:corpuser:a", "corpUserCredentials", {"salt": "hunter2", "hashedPassword": "hunter2"}),
        ("urn:li:dataHubSecret:a", "dataHubSecretValue", {"name": "a", "value": "hunter2"}),
        ("urn:li:dataHubConnection:a", "dataHubConnectionDetails", {"json": {"encryptedBlob": "hunter2"}}),
        ("urn:li:dataHubIngestionSource:a", "dataHubIngestionSourceInfo", {"config": {"recipe": "hunter2"}}),
        ("urn:li:inviteToken:a", "inviteToken", {"token": "hunter2"}),
        (
            "urn:li:globalSettings:0",
            "globalSettingsInfo",
            {"sso": {"oidcSettings": {"clientSecret": "hunter2"}}},
        ),
        (TABLE, "datasetProperties", {"customProperties": {"connection.password": "hunter2"}}),
        (TABLE, "datasetProperties", {"uri": "postgresql://etl:hunter2@db/shop"}),
        (
            "urn:li:mlModel:(urn:li:dataPlatform:mlflow,a,PROD)",
            "mlModelProperties",
            {"hyperParams": [{"name": "WANDB_API_KEY", "value": "hunter2"}]},
        ),
    ],
)
def test_a_credential_is_withheld_and_the_page_says_so(model, urn, aspect, value):
    shown = repr(page(model, urn, **{aspect: value}))

    assert "hunter2" not in shown
    assert "Not shown" in shown or MASK in shown


def test_a_property_that_only_sounds_like_a_credential_is_shown(model):
    custom = {"max_tokens": "512", "primary_key": "id", "token_count": "7"}
    found = page(model, TABLE, datasetProperties={"customProperties": custom})

    assert {it.title: it.value[1] for it in found.properties} == custom


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "jdbc:mysql://db/shop?user=etl&password=hunter2&ssl=true",
            "jdbc:mysql://db/shop?user=etl&password=#&ssl=true",
        ),
        ('{"Password": "a \\" b", "Port": "22"}', '{"Password": "#", "Port": "22"}'),
        ("mongodb://etl:p@ss@db:27017/shop", "mongodb://etl:#@db:27017/shop"),
        ("select * from a join b on a.token=b.token", None),
        ("abfss://box@store.example.com:443/a@b", None),
    ],
)
def test_a_password_within_a_text_is_masked(text, shown):
    assert masked(text).replace(MASK, "#") == (shown or text)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ([column(typed("long", "id"), "id")], "long"),
        ([column(typed("long", "id", key=True), "id")], "long"),
        ([column(typed("long", "id"), "bigint")], "bigint"),
        ([column("[version=2.0].[type=Order].[type=array].[type=string].notes", "notes")], "array<string>"),
        (
            [column(typed("long", "at"), "at", jsonProps='{"logicalType": "timestamp-millis"}')],
            "timestamp-millis",
        ),
        ([column(typed("int", "date"), "date", type={"type": {"com.linkedin.schema.DateType": {}}})], "date"),
        ([column("text", "text")], "text"),
        (
            [column(typed(kind, "a"), "a") for kind in ("union", "union].[type=int", "union].[type=string")],
            "union<int, string>",
        ),
    ],
)
def test_a_column_has_its_real_type(model, fields, shown):
    assert [it.type for it in page(model, TABLE, schemaMetadata=schema(*fields)).columns] == [shown]


def test_columns_are_nested_and_have_their_keys(model):
    target = column_urn(dataset("shop.customers"), "id")
    foreign = {"sourceFields": [column_urn(TABLE, "buyer.id")], "foreignFields": [target]}
    fields = map(column, ("id", "buyer", "buyer.id", "buyer.home.city", "a.b"))
    found = page(model, TABLE, schemaMetadata=schema(*fields, primaryKeys=["id"], foreignKeys=[foreign]))

    assert [(it.name, it.parent, it.is_key, it.references) for it in found.columns] == [
        ("id", None, True, []),
        ("buyer", None, False, []),
        ("buyer.id", "buyer", False, [target]),
        ("buyer.home.city", "buyer", False, []),
        ("a.b", None, False, []),
    ]


def test_siblings_join_their_columns_and_labels_and_each_item_says_who_stores_it(model):
    node = entity(
        NODE,
        revision=2,
        schemaMetadata=schema(
            column("id", "int", description="From dbt", globalTags=tags("key")),
            column("amount", description="From dbt"),
            column("planned"),
        ),
        editableSchemaMetadata=edits("amount", description="The newer edit"),
        datasetProperties={"description": "From dbt"},
        viewProperties={"viewLogic": "select 1", "materialized": True},
        globalTags=tags("gold", "dbt"),
    )
    found = page(
        model,
        TABLE,
        node,
        schemaMetadata=schema(column("ID", "NUMBER", description="A comment"), column("AMOUNT")),
        editableSchemaMetadata=edits("AMOUNT", description="The older edit", globalTags=tags("money")),
        datasetProperties={"description": "A comment"},
        globalTags=tags("gold"),
        ownership=owners("ana"),
    )

    assert [(it.name, it.type, it.description, it.edited_on, it.stored_on) for it in found.columns] == [
        ("ID", "NUMBER", "From dbt", None, {TABLE: "ID", NODE: "id"}),
        ("AMOUNT", "INT", "The newer edit", NODE, {TABLE: "AMOUNT", NODE: "amount"}),
        ("planned", "INT", None, None, {NODE: "planned"}),
    ]
    assert [(it.urn, it.stored_on, it.in_schema) for each in found.columns for it in each.labels] == [
        ("urn:li:tag:key", [], True),
        ("urn:li:tag:money", [TABLE], False),
    ]
    assert [it.stored_on for it in (*found.tags, *found.owners)] == [[NODE, TABLE], [NODE], [TABLE]]
    assert [(it.title, it.stored_on) for it in found.facts] == [("Definition", NODE)]
    assert found.description == "From dbt"
    assert (found.details[-1].stored_on, found.details[-1].value) == (
        TABLE,
        ("record", [("Description", ("markdown", "A comment"))]),
    )


def test_no_fact_names_an_entity_outside_the_token(model):
    job, hidden = "urn:li:dataJob:(urn:li:dataFlow:(airflow,a,prod),b)", dataset("hr.salaries")
    group = {job: entity(job, dataJobInputOutput={"inputDatasets": [TABLE, hidden], "outputDatasets": []})}
    found = profile_of(model, job, group, can_read=lambda urn: urn != hidden)

    assert found.facts[0].value == ("list", [("entity", TABLE), OUTSIDE_TOKEN])
    assert "salaries" not in repr(found)
