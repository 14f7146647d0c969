"""Tags, terms, owners, domains and descriptions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.model.urns.urn import column_urn
from streams.service.read.entities import get_entities
from tests.support.aspects import column, owners, schema, tags
from tests.support.graphql import PII, REVENUE, SALES, STEWARD, TEAM, only, urns
from tests.support.samples import dataset, unique
from tests.support.search import put

NESTED = "[version=2.0].[type=struct].buyer.[type=string].email"
BUSINESS_OWNER = "urn:li:ownershipType:__system__business_owner"


@pytest.fixture
def new_table(backend):
    def make(**aspects):
        urn = dataset(unique())
        put(backend, {urn: {"schemaMetadata": schema(column("id"), column(NESTED)), **aspects}})
        return urn

    return make


@pytest.fixture
def stored(backend):
    return lambda urn, aspect: get_entities(backend, [urn])[urn].values().get(aspect)


def mutation(name, /, **given):
    """Text in capitals is written as an enum's symbol."""

    def literal(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {literal(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(literal, value))}]"
        return value if value.isupper() else f'"{value}"'

    return f"mutation {{ {name}(input: {literal(given)}) }}"


def resources(*urns):
    return [{"resourceUrn": urn} for urn in urns]


def test_a_tag_is_added_once_beside_the_others_and_is_searchable_at_once(ask, new_table, stored):
    name, urn = unique(), new_table(globalTags=tags("ingested"))
    tag = ask(mutation("createTag", id=name, name="New"))
    ask(mutation("addTag", tagUrn=tag, resourceUrn=urn))
    ask(mutation("addTags", tagUrns=[tag, tag], resourceUrn=urn))
    assert stored(urn, "globalTags") == tags("ingested", name)
    found = ask.with_input(
        "searchAcrossEntities", "searchResults { entity { urn } }", orFilters=only("tags", tag)
    )
    assert urns(found) == [urn]

    ask(mutation("batchRemoveTags", tagUrns=["urn:li:tag:ingested"], resources=resources(urn)))
    assert stored(urn, "globalTags") == tags(name)


def test_a_column_is_tagged_and_described_by_its_plain_path(ask, new_table, stored):
    urn = new_table()
    on_column = {"resourceUrn": urn, "subResourceType": "DATASET_FIELD", "subResource": "buyer.email"}
    ask(mutation("removeTag", tagUrn=PII, **on_column))
    assert stored(urn, "editableSchemaMetadata") is None

    ask(mutation("addTag", tagUrn=PII, **on_column))
    ask(mutation("batchAddTerms", termUrns=[REVENUE], resources=[on_column]))
    ask(mutation("updateDescription", description="Where receipts go", **on_column))
    ask(mutation("removeTerm", termUrn=REVENUE, **on_column))
    (edited,) = stored(urn, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert (edited["fieldPath"], edited["description"]) == (NESTED, "Where receipts go")
    assert (edited["globalTags"], edited["glossaryTerms"]["terms"]) == (tags("pii"), [])
    assert stored(urn, "globalTags") is None


def test_a_column_can_be_edited_by_its_own_urn(ask, new_table, stored):
    urn = column_urn(new_table(), "id")
    ask(mutation("addTerm", termUrn=REVENUE, resourceUrn=urn))
    ask(mutation("updateDescription", description="The key", resourceUrn=urn))
    assert stored(urn, "glossaryTerms")["terms"] == [{"urn": REVENUE}]
    assert ask.entity(urn, "name description") == {"name": "id", "description": "The key"}


def test_an_owner_holds_each_role_once(ask, new_table, stored):
    urn = new_table(ownership=owners("steward"))

    def roles():
        return [(each["owner"], each["type"]) for each in stored(urn, "ownership")["owners"]]

    ask(
        mutation(
            "addOwner", ownerUrn=STEWARD, ownerEntityType="CORP_USER", type="TECHNICAL_OWNER", resourceUrn=urn
        )
    )
    both = [{"ownerUrn": STEWARD}, {"ownerUrn": TEAM}]
    ask(mutation("batchAddOwners", owners=both, ownershipTypeUrn=BUSINESS_OWNER, resources=resources(urn)))
    assert roles() == [(STEWARD, "TECHNICAL_OWNER"), (STEWARD, "BUSINESS_OWNER"), (TEAM, "BUSINESS_OWNER")]
    ask(mutation("removeOwner", ownerUrn=STEWARD, ownershipTypeUrn=BUSINESS_OWNER, resourceUrn=urn))
    assert roles() == [(STEWARD, "TECHNICAL_OWNER"), (TEAM, "BUSINESS_OWNER")]
    ask(mutation("batchRemoveOwners", ownerUrns=[STEWARD], resources=resources(urn)))
    assert roles() == [(TEAM, "BUSINESS_OWNER")]


def test_a_domain_is_set_replaced_and_unset(ask, new_table, stored):
    urn = new_table()
    below = ask(mutation("createDomain", name="Retail", parentDomain=SALES))
    assert ask.entity(below, "... on Domain { parentDomains { domains { urn } } }") == {
        "parentDomains": {"domains": [{"urn": SALES}]}
    }
    ask(f'mutation {{ setDomain(entityUrn: "{urn}", domainUrn: "{SALES}") }}')
    ask(mutation("batchSetDomain", domainUrn=below, resources=resources(urn)))
    assert stored(urn, "domains")["domains"] == [below]
    ask(f'mutation {{ unsetDomain(entityUrn: "{urn}") }}')
    assert ask.entity(urn, "domain { associatedUrn }") == {"domain": None}


def test_a_description_is_kept_apart_from_the_ingested_one(ask, new_table):
    urn = new_table(datasetProperties={"description": "Ingested"})
    ask(mutation("updateDescription", description="Edited", resourceUrn=urn))
    assert ask.entity(urn, "description ... on Dataset { properties { description } }") == {
        "description": "Edited",
        "properties": {"description": "Ingested"},
    }


@pytest.mark.parametrize(
    "kind",
    [
        "tag:%s",
        "glossaryTerm:%s",
        "domain:%s",
        "corpGroup:%s",
        "container:%s",
        "chart:(x,%s)",
        "mlFeature:(x,%s)",
    ],
)
def test_each_type_takes_a_description(ask, backend, kind):
    urn = f"urn:li:{kind % unique()}"
    put(backend, {urn: {"ownership": owners("steward")}})
    ask(mutation("updateDescription", description="Edited", resourceUrn=urn))
    assert ask.entity(urn, "description") == {"description": "Edited"}


def test_a_term_is_created_once_under_its_node(ask):
    node = ask(mutation("createGlossaryNode", name="Finance"))
    create = mutation("createGlossaryTerm", id=unique(), name="Margin", description="Profit", parentNode=node)
    assert ask.entity(
        ask(create), "name description ... on GlossaryTerm { parentNodes { nodes { name } } }"
    ) == {
        "name": "Margin",
        "description": "Profit",
        "parentNodes": {"nodes": [{"name": "Finance"}]},
    }
    assert ask.error(create)[0] == 409
    assert (
        "does not exist" in ask.error(mutation("createDomain", name="x", parentDomain="urn:li:domain:no"))[1]
    )


@pytest.mark.parametrize(
    ("tag", "other", "cause"),
    [
        ("urn:li:tag:unknown", {}, '"urn:li:tag:unknown" does not exist'),
        (REVENUE, {}, "is not a URN of a tag"),
        (PII, {"resourceUrn": dataset("zz.nowhere")}, "does not exist"),
        (PII, {"resourceUrn": "orders"}, "is not a valid URN"),
        (PII, {"resourceUrn": SALES}, "is not an aspect of domain"),
        (PII, {"subResource": "nothing"}, 'has no column "nothing"'),
        (PII, {"subResourceType": "DATASET_FIELD"}, "needs a subResource"),
    ],
)
def test_a_batch_with_a_fault_changes_nothing_and_names_the_cause(ask, new_table, stored, tag, other, cause):
    urn = new_table()
    batch = [{"resourceUrn": urn}, {"resourceUrn": urn} | other]
    code, message = ask.error(mutation("batchAddTags", tagUrns=[tag], resources=batch))
    assert (code, stored(urn, "globalTags")) == (400, None)
    assert cause in message


def test_edits_made_at_once_all_stay(ask, backend, new_table, stored):
    urn, added = new_table(), [f"urn:li:tag:{unique()}" for _ in range(6)]
    put(backend, {tag: {"tagProperties": {"name": "Tag"}} for tag in added})
    with ThreadPoolExecutor(len(added)) as threads:
        list(threads.map(lambda tag: ask(mutation("addTag", tagUrn=tag, resourceUrn=urn)), added))
    assert {each["tag"] for each in stored(urn, "globalTags")["tags"]} == set(added)
