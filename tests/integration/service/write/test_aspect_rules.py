"""Aspect rules and built-in entities, through the one write function and the real database."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from streams.errors import Cause
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.rules.builtins.entities import builtin_proposals, name_delimiter
from streams.service.write.transaction import write
from streams.storage.postgres.entities.reads import read_entities
from tests.support.aspects import column, owners, schema
from tests.support.patches import add, attributed, remove
from tests.support.samples import STAMP
from tests.support.samples import dataset as table

SALES, RISK = "urn:li:domain:sales", "urn:li:domain:risk"
BOT = "urn:li:dataHubAction:bot"
PEOPLE = {"allowedTypes": ["urn:li:entityType:datahub.corpuser"]}
numbers = count()


class Subject:
    """One entity, to write to and read back."""

    def __init__(self, backend, urn):
        self.backend, self.urn = backend, urn

    def put(self, aspect, value, change_type=ChangeType.UPSERT, synchronous=False):
        proposal = propose(self.urn, aspect, value, change_type)
        return write(self.backend, [proposal], Origin(synchronous=synchronous), atomic=False)[0]

    def patch(self, aspect, *operations):
        return self.put(aspect, operations, ChangeType.PATCH)

    def __getitem__(self, aspect):
        with self.backend.db.snapshot() as tx:
            return read_entities(tx, [self.urn])[self.urn].values()[aspect]


@pytest.fixture
def dataset(backend):
    return Subject(backend, table(f"rules{next(numbers)}"))


@pytest.fixture
def prop(backend):
    return Subject(backend, f"urn:li:structuredProperty:rules{next(numbers)}")


def reason(outcome):
    assert outcome.status is Status.FAILED
    assert outcome.refusal.cause is Cause.BROKEN_RULE
    return outcome.refusal.reason


def define(prop, kind="string", synchronous=False, **more):
    value = {"qualifiedName": prop.urn.rpartition(":")[2], "valueType": f"urn:li:dataType:datahub.{kind}"}
    return prop.put("propertyDefinition", value | {"entityTypes": []} | more, synchronous=synchronous)


def wrapped(value):
    return {"string" if isinstance(value, str) else "double": value}


def only(*values):
    return {"allowedValues": [{"value": wrapped(value)} for value in values]}


def assignment(urn, *values):
    return {"propertyUrn": urn, "values": [wrapped(value) for value in values]}


def assign(dataset, *assignments, synchronous=False):
    return dataset.put("structuredProperties", {"properties": assignments}, synchronous=synchronous)


def test_two_writers_that_each_add_links_lose_none(dataset):
    def add_link(number):
        link = {"url": f"https://wiki/{number}", "description": "", "createStamp": STAMP}
        return dataset.patch("institutionalMemory", add(f"/elements/https:~1~1wiki~1{number}", link)).status

    with ThreadPoolExecutor(2) as writers:
        assert set(writers.map(add_link, range(10))) == {Status.APPLIED}
    assert len({link["url"] for link in dataset["institutionalMemory"]["elements"]}) == 10
    assert add_link(3) is Status.UNCHANGED


def test_an_unsupported_patch_gets_a_specific_error(dataset):
    refusal = dataset.patch("browsePathsV2", add("/path/db", {"id": "db"})).refusal
    assert refusal.cause is Cause.INVALID_PATCH
    assert "arrayPrimaryKeys" in refusal.reason


def test_an_empty_field_path_is_refused_in_a_patch_as_in_an_upsert(dataset):
    dataset.put("schemaMetadata", schema(column("id")))
    by_upsert = reason(dataset.put("schemaMetadata", schema(column("id"), column(""))))
    assert reason(dataset.patch("schemaMetadata", add("/fields/", column("")))) == by_upsert
    assert by_upsert == "fields[1].fieldPath: it must not be empty"
    assert "empty" in reason(
        dataset.patch("editableSchemaMetadata", add("/editableSchemaFieldInfo/", {"fieldPath": ""}))
    )
    assert dataset["schemaMetadata"] == schema(column("id"))


def test_a_patched_value_is_validated(dataset):
    refusal = dataset.patch("globalTags", add("/tags/pii", {"tag": "pii"})).refusal
    assert refusal.reason.startswith("tags[0].tag: ")


def test_a_repeated_field_path_is_refused_but_dropped_after_a_patch(dataset):
    columns = [column("id"), column("ID"), column("id", "TEXT")]
    assert "also the path of fields[0]" in reason(dataset.put("schemaMetadata", schema(*columns)))
    dataset.put("schemaMetadata", schema())
    dataset.patch("schemaMetadata", add("/fields", columns))
    assert dataset["schemaMetadata"]["fields"] == columns[:2]


def test_owner_types_follow_the_owners(dataset):
    custom = {"owner": "urn:li:corpGroup:ops", "type": "CUSTOM", "typeUrn": "urn:li:ownershipType:on.call"}
    value = {"owners": [*owners("b", "a", "b")["owners"], custom]}
    dataset.put("ownership", value)
    assert dataset["ownership"]["ownerTypes"] == {
        "urn:li:ownershipType:__system__technical_owner": ["urn:li:corpuser:a", "urn:li:corpuser:b"],
        "urn:li:ownershipType:on%2Ecall": ["urn:li:corpGroup:ops"],
    }
    assert dataset.put("ownership", value).status is Status.UNCHANGED
    dataset.patch("ownership", remove("/owners"))
    assert dataset["ownership"] == {"owners": [], "ownerTypes": {}}


def test_a_write_of_domains_alone_keeps_the_associations_still_listed(dataset):
    sales = {"domain": SALES, "context": "by rule"}
    dataset.put("domains", {"domains": [], "domainAssociations": [sales]})
    assert dataset["domains"]["domains"] == [SALES]
    dataset.put("domains", {"domains": [RISK, SALES]})
    assert dataset["domains"]["domainAssociations"] == [{"domain": RISK}, sales]
    assert dataset.put("domains", {"domains": [RISK, SALES]}).status is Status.UNCHANGED
    dataset.patch("domains", remove(f"/domains/{RISK}"))
    assert dataset["domains"] == {"domains": [SALES], "domainAssociations": [sales]}
    dataset.patch("domains", remove(f"/domainAssociations/{SALES}"))
    assert dataset["domains"] == {"domains": [], "domainAssociations": []}


def test_propagated_domains_come_last(dataset):
    propagated = attributed({"domain": SALES}, BOT)
    propagated["attribution"]["sourceDetail"] = {"propagated": "true"}
    value = {"domains": [], "domainAssociations": [propagated, {"domain": RISK}]}
    dataset.put("domains", value)
    assert dataset["domains"]["domains"] == [RISK, SALES]
    assert dataset.put("domains", value).status is Status.UNCHANGED


def test_a_client_that_reads_and_clears_only_domains_clears_both(dataset):
    dataset.put("domains", {"domains": [SALES]})
    dataset.put("domains", dataset["domains"] | {"domains": []})
    assert dataset["domains"] == {"domains": [], "domainAssociations": []}


def test_domains_that_disagree_with_their_associations_are_refused(dataset):
    assert "both changed" in reason(
        dataset.put("domains", {"domains": [SALES], "domainAssociations": [{"domain": RISK}]})
    )


@pytest.mark.parametrize(
    ("kind", "definition", "good", "bad", "why"),
    [
        ("string", {}, ["a"], ["a", "b"], "takes one value"),
        ("string", {"cardinality": "MULTIPLE"}, ["a", "b"], [1.0], "takes a string"),
        ("rich_text", {}, ["é" * 16_383], ["é" * 16_384], "at most 32766 bytes"),
        ("number", {}, ["1.5"], ["NaN"], "takes a number"),
        ("number", only(30.0), [30], [31], "allowed values"),
        ("string", only("gold"), ["gold"], ["Gold"], "allowed values"),
        ("date", {}, ["2026-02-28"], ["2026-02-30"], "YYYY-MM-DD"),
        ("urn", {}, [SALES], ["sales"], "takes a URN"),
        ("urn", {"typeQualifier": PEOPLE}, ["urn:li:corpuser:etl"], [SALES], "URN of a corpuser"),
        ("string", {"immutable": True}, ["a"], ["b"], "immutable"),
    ],
)
def test_a_value_must_fit_its_definition(dataset, prop, kind, definition, good, bad, why):
    define(prop, kind, **definition)
    assert assign(dataset, assignment(prop.urn, *good)).status is Status.APPLIED
    assert why in reason(assign(dataset, assignment(prop.urn, *bad)))
    patch = add(f"/properties/{prop.urn}", assignment(prop.urn, *bad))
    assert why in reason(dataset.patch("structuredProperties", patch))


def test_an_immutable_value_cannot_be_removed(dataset, prop):
    define(prop, immutable=True)
    assign(dataset, assignment(prop.urn, "a"))
    assert "immutable" in reason(assign(dataset))


def test_a_property_is_listed_once_and_only_on_its_platforms(dataset, prop):
    define(prop, allowedPlatforms=["urn:li:dataPlatform:kafka"])
    assert "twice" in reason(assign(dataset, assignment(prop.urn, "a"), assignment(prop.urn, "b")))
    assert "platform" in reason(assign(dataset, assignment(prop.urn, "a")))
    define(prop, allowedPlatforms=["urn:li:dataPlatform:hive"])
    assert assign(dataset, assignment(prop.urn, "a")).status is Status.APPLIED


def test_a_missing_definition_is_refused_only_while_the_sender_waits(dataset, prop):
    assert prop.urn in reason(assign(dataset, assignment(prop.urn, "a"), synchronous=True))
    outcome = assign(dataset, assignment(prop.urn, "a"))
    assert (outcome.status, outcome.unresolved) == (Status.APPLIED, (prop.urn,))
    assert dataset["structuredProperties"] == {"properties": [assignment(prop.urn, "a")]}


def test_a_synchronous_write_with_one_defined_property_keeps_the_others(dataset, prop):
    define(prop)
    late = "urn:li:structuredProperty:late"
    outcome = assign(dataset, assignment(prop.urn, "a"), assignment(late, "b"), synchronous=True)
    assert (outcome.status, outcome.unresolved) == (Status.APPLIED, (late,))


def test_a_soft_deleted_property_takes_no_new_value_or_definition(dataset, prop):
    define(prop)
    assign(dataset, assignment(prop.urn, "a"))
    prop.put("status", {"removed": True})
    assert assign(dataset, assignment(prop.urn, "a")).status is Status.UNCHANGED
    assert "soft-deleted" in reason(assign(dataset, assignment(prop.urn, "b")))
    assert "soft-deleted" in reason(define(prop, displayName="New"))
    assert assign(dataset).status is Status.APPLIED


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"kind": "number"}),
        ({"cardinality": "MULTIPLE"}, {}),
        (only("a", "b"), only("a")),
        ({}, only("a")),
    ],
)
def test_a_breaking_change_of_a_definition_needs_a_greater_version(prop, before, after):
    define(prop, **before, version="20260101000000")
    assert "greater version" in reason(define(prop, **after, version="20260101000000"))
    assert define(prop, **after, version="20260102000000").status is Status.APPLIED


def test_a_definition_may_widen_but_keeps_its_name(prop):
    assert "space" in reason(define(prop, qualifiedName="a b"))
    assert "14 digits" in reason(define(prop, version="2"))
    define(prop, **only("a"))
    assert define(prop, **only("a", "b"), cardinality="MULTIPLE").status is Status.APPLIED
    assert "cannot change" in reason(define(prop, qualifiedName="other"))


def test_a_definition_names_types_that_exist(prop):
    missing = "urn:li:dataType:datahub.colour"
    assert missing in reason(define(prop, "colour", synchronous=True))
    assert define(prop, "colour").unresolved == (missing,)


def test_a_hidden_property_cannot_be_shown(prop):
    assert "isHidden" in reason(
        prop.put("structuredPropertySettings", {"isHidden": True, "showAsAssetBadge": True})
    )
    assert prop.put("structuredPropertySettings", {"isHidden": True}).status is Status.APPLIED


def test_a_finished_run_keeps_its_result(backend):
    run, aspect = Subject(backend, "urn:li:dataHubExecutionRequest:nightly"), "dataHubExecutionRequestResult"
    assert {run.put(aspect, {"status": each}).status for each in ("RUNNING", "SUCCESS")} == {Status.APPLIED}
    assert run.put(aspect, {"status": "SUCCESS", "report": "late"}).status is Status.UNCHANGED
    assert "ended as SUCCESS" in reason(run.put(aspect, {"status": "RUNNING"}))
    assert run.put(aspect, {"status": "ROLLING_BACK"}).status is Status.APPLIED


def test_built_in_entities_are_there_and_keep_a_users_edit(backend):
    s3 = Subject(backend, "urn:li:dataPlatform:s3")
    assert s3["dataPlatformInfo"]["datasetNameDelimiter"] == name_delimiter(s3.urn) == "/"
    assert name_delimiter("urn:li:dataPlatform:homemade") == "."
    s3.patch("dataPlatformInfo", add("/displayName", "The lake"))
    outcomes = write(backend, builtin_proposals(backend.model), Origin())
    assert {outcome.status for outcome in outcomes} == {Status.UNCHANGED}
    assert s3["dataPlatformInfo"]["displayName"] == "The lake"
