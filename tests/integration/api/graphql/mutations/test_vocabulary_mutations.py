"""Tags, the glossary, domains, data products, applications, types of ownership, users and groups."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.model.urns.urn import ROOT_USER, column_urn
from streams.service.indexing.verify_edges import is_current
from tests.support.graphql import PII, SALES, TEAM, only, urns
from tests.support.samples import unique
from tests.support.stack import drain


def found_by(curator, field, value):
    selection = "searchResults { entity { urn } }"
    return sorted(
        urns(curator.ask.with_input("searchAcrossEntities", selection, orFilters=only(field, value)))
    )


def pointing_at(curator, urn, relationship):
    edges = f'relationships(input: {{direction: INCOMING, types: ["{relationship}"]}})'
    found = curator.ask.entity(urn, edges + "{ relationships { entity { urn } } }")
    return [each["entity"]["urn"] for each in found["relationships"]["relationships"]]


def test_a_tag_keeps_what_an_update_leaves_out(curator):
    tag = curator.createTag(name="Old", description="Kept")
    curator.setTagColor(urn=tag, colorHex="#ff0000")
    curator.updateTag(urn=tag, input={"urn": tag, "name": "New", "ownership": {"owners": [{"owner": TEAM}]}})
    assert curator.stored(tag, "tagProperties") == {
        "name": "New",
        "description": "Kept",
        "colorHex": "#ff0000",
    }
    assert [each["owner"] for each in curator.stored(tag, "ownership")["owners"]] == [TEAM]


def test_a_deleted_tag_leaves_tables_columns_and_search(curator, backend):
    tag, urn = curator.createTag(name="Short-lived"), curator.new_table()
    drain(backend, "graph")
    curator.batchAddTags(
        tagUrns=[tag], resources=[{"resourceUrn": urn}, {"resourceUrn": urn, "subResource": "id"}]
    )
    assert "is not a URN of a tag" in curator.refusal("deleteTag", urn=urn)[1]
    for _ in range(2):
        assert curator.deleteTag(urn=tag) is True
    assert (curator.exists(tag), curator.stored(urn, "globalTags")) == (False, {"tags": []})
    assert tag not in str(curator.stored(urn, "editableSchemaMetadata"))
    assert found_by(curator, "tags", tag) == found_by(curator, "urn", tag) == []


TREES = {
    "domain": ("createDomain", "moveDomain", "deleteDomain", "parentDomain", "domainProperties"),
    "glossary": (
        "createGlossaryNode",
        "updateParentNode",
        "deleteGlossaryEntity",
        "parentNode",
        "glossaryNodeInfo",
    ),
}


@pytest.mark.parametrize("tree", TREES)
def test_a_tree_gets_no_cycle_and_no_orphan(curator, tree):
    create, move, delete, parent, aspect = TREES[tree]
    top = getattr(curator, create)(name="Top")
    middle = getattr(curator, create)(name="Middle", **{parent: top})
    low = getattr(curator, create)(name="Low", **{parent: middle})
    assert (pointing_at(curator, top, "IsPartOf"), curator.stored_aspect(low, aspect).version) == (
        [middle],
        1,
    )
    for below in (top, low):
        assert "cannot be moved under" in curator.refusal(move, resourceUrn=top, **{parent: below})[1]
    assert "is not a URN of a" in curator.refusal(move, resourceUrn=low, **{parent: PII})[1]
    assert "has children" in curator.refusal(delete, urn=middle)[1]

    getattr(curator, move)(resourceUrn=low, **{parent: top})
    getattr(curator, delete)(urn=middle)
    assert (curator.exists(middle), pointing_at(curator, top, "IsPartOf")) == (False, [low])
    getattr(curator, move)(resourceUrn=low)
    assert parent not in curator.stored(low, aspect)


def test_two_moves_at_once_cannot_close_a_cycle(curator):
    def move(child, parent):
        query = f'mutation {{ moveDomain(input: {{resourceUrn: "{child}", parentDomain: "{parent}"}}) }}'
        return curator.ask.post(query).json()["data"]["moveDomain"]

    for _ in range(3):
        tops = [curator.createDomain(name="Top") for _ in range(2)]
        lows = [curator.createDomain(name="Low", parentDomain=top) for top in tops]
        with ThreadPoolExecutor(2) as threads:
            assert set(threads.map(move, tops, reversed(lows))) == {True, None}


def test_a_domain_is_created_with_its_owners_and_styled(curator):
    domain = curator.createDomain(name="Styled", owners=[{"ownerUrn": TEAM, "type": "DATA_STEWARD"}])
    assert [(it["owner"], it["type"]) for it in curator.stored(domain, "ownership")["owners"]] == [
        (TEAM, "DATA_STEWARD")
    ]
    icon = {"iconLibrary": "MATERIAL", "name": "Store", "style": "Outlined"}
    curator.updateDisplayProperties(urn=domain, colorHex="#00ff00", icon=icon)
    curator.updateDisplayProperties(urn=domain, icon={"name": "Shop"})
    assert curator.stored(domain, "displayProperties") == {
        "colorHex": "#00ff00",
        "icon": icon | {"name": "Shop"},
    }

    name = unique()
    assert (
        curator.refusal("createDomain", id=name, name="x", owners=[{"ownerUrn": "urn:li:corpuser:no"}])[0]
        == 400
    )
    assert not curator.exists(f"urn:li:domain:{name}")


def test_terms_are_related_renamed_and_deleted(curator):
    node = curator.createGlossaryNode(name="Node")
    term, kind, part = (curator.createGlossaryTerm(name=unique(), parentNode=node) for _ in range(3))
    curator.addRelatedTerms(urn=term, termUrns=[kind, part, kind], relationshipType="isA")
    curator.addRelatedTerms(urn=term, termUrns=[part], relationshipType="hasA")
    curator.removeRelatedTerms(urn=term, termUrns=[part], relationshipType="isA")
    assert curator.stored(term, "glossaryRelatedTerms") == {
        "isRelatedTerms": [kind],
        "hasRelatedTerms": [part],
    }
    assert (
        "itself" in curator.refusal("addRelatedTerms", urn=term, termUrns=[term], relationshipType="isA")[1]
    )
    curator.updateName(urn=term, name="Renamed")
    assert curator.ask.entity(term, "name") == {"name": "Renamed"}

    curator.deleteGlossaryEntity(urn=kind)
    assert curator.stored(term, "glossaryRelatedTerms")["isRelatedTerms"] == []
    assert "has children (2)" in curator.refusal("deleteGlossaryEntity", urn=node)[1]
    curator.batchUpdateSoftDeleted(urns=[term, part], deleted=True)
    curator.deleteGlossaryEntity(urn=node)
    assert "parentNode" not in curator.stored(term, "glossaryTermInfo")


def test_an_asset_is_in_the_data_products_that_it_was_put_in(curator):
    first, second = (curator.createDataProduct(properties={"name": "P"}, domainUrn=SALES) for _ in range(2))
    urn, other = curator.new_table(), curator.new_table()

    def assets():
        listed = [curator.stored(it, "dataProductProperties").get("assets", []) for it in (first, second)]
        stored = [sorted(each["destinationUrn"] for each in its) for its in listed]
        assert stored == [found_by(curator, "dataProduct", it) for it in (first, second)]
        return stored

    curator.batchSetDataProduct(dataProductUrn=first, resourceUrns=[urn, other])
    curator.batchSetDataProduct(dataProductUrn=second, resourceUrns=[urn])
    assert assets() == [[other], [urn]]
    curator.batchAddToDataProducts(dataProductUrns=[first, second], resourceUrns=[urn])
    curator.batchRemoveFromDataProducts(dataProductUrns=[first], resourceUrns=[other])
    assert assets() == [[urn], [urn]]
    curator.batchSetDataProduct(resourceUrns=[urn])
    assert assets() == [[], []]

    curator.batchSetDataProduct(dataProductUrn=first, resourceUrns=[urn])
    updated = curator.updateDataProduct(
        "name description domain { domain { urn } }", urn=first, description="D"
    )
    assert updated == {"name": "P", "description": "D", "domain": {"domain": {"urn": SALES}}}
    for product in (first, second):
        curator.deleteDataProduct(urn=product)
    assert (curator.exists(first), curator.stored(urn, "dataProducts")) == (False, {"dataProducts": []})


def test_applications_are_added_removed_and_deleted(curator, backend):
    first, second, third = (curator.createApplication(properties={"name": "App"}) for _ in range(3))
    urn = curator.new_table()
    drain(backend, "graph")
    for application in (first, second, third):
        curator.batchSetApplication(applicationUrn=application, resourceUrns=[urn])
    curator.batchUnsetApplication(applicationUrn=first, resourceUrns=[urn])
    curator.deleteApplication(urn=second)
    assert curator.stored(urn, "applications") == {"applications": [third]}
    curator.batchSetApplication(resourceUrns=[urn])
    assert curator.stored(urn, "applications") == {"applications": []}
    assert curator.updateApplication("name", urn=first, name="Renamed") == {"name": "Renamed"}


@pytest.mark.parametrize("references", [True, False])
def test_a_type_of_ownership_is_created_used_and_deleted(curator, backend, references):
    kind, urn = curator.createOwnershipType(name="Auditor", description="Checks"), curator.new_table()
    drain(backend, "graph")
    updated = curator.updateOwnershipType("info { name description }", urn=kind, name="Reviewer")
    assert updated == {"info": {"name": "Reviewer", "description": "Checks"}}
    curator.addOwner(resourceUrn=urn, ownerUrn=TEAM, ownershipTypeUrn=kind)
    curator.deleteOwnershipType(urn=kind, deleteReferences=references)
    (owner,) = curator.stored(urn, "ownership")["owners"]
    assert (curator.exists(kind), owner.get("typeUrn")) == (False, None if references else kind)


def test_a_built_in_type_of_ownership_is_only_soft_deleted(curator):
    kind = "urn:li:ownershipType:__system__none"
    curator.deleteOwnershipType(urn=kind)
    assert curator.stored(kind, "status") == {"removed": True}
    curator.batchUpdateSoftDeleted(urns=[kind], deleted=False)


def test_a_business_attribute_is_put_on_a_column(curator):
    attribute, other = (curator.createBusinessAttribute(name="Buyer", type="STRUCT") for _ in range(2))
    curator.updateBusinessAttribute(urn=attribute, name="Customer", type="STRING")
    curator.addTag(resourceUrn=attribute, tagUrn=PII)
    info = curator.stored(attribute, "businessAttributeInfo")
    assert (info["name"], info["fieldPath"], info["globalTags"]) == (
        "Customer",
        "Customer",
        {"tags": [{"tag": PII}]},
    )
    assert info["type"] == {"type": {"com.linkedin.schema.StringType": {}}}

    column = column_urn(curator.new_table(), "buyer")
    resource = {"resourceUrn": [{"resourceUrn": column}]}
    curator.addBusinessAttribute(businessAttributeUrn=attribute, **resource)
    curator.removeBusinessAttribute(businessAttributeUrn=other, **resource)
    assert curator.stored(column, "businessAttributes") == {
        "businessAttribute": {"businessAttributeUrn": attribute}
    }
    curator.removeBusinessAttribute(businessAttributeUrn=attribute, **resource)
    curator.deleteBusinessAttribute(urn=attribute)
    assert (curator.stored(column, "businessAttributes"), curator.exists(attribute)) == ({}, False)


def test_a_group_gains_and_loses_members(curator, backend):
    group = curator.createGroup(name="Analysts", description="They ask")
    ann, bob = (
        curator.new("urn:li:corpuser:%s"),
        curator.new("urn:li:corpuser:%s", groupMembership={"groups": [group]}),
    )
    drain(backend, "graph")
    assert curator.refusal("addGroupMembers", groupUrn=group, userUrns=[ann, "urn:li:corpuser:no"])[0] == 400
    curator.addGroupMembers(groupUrn=group, userUrns=[ann, bob])
    curator.removeGroupMembers(groupUrn=group, userUrns=[bob])
    assert pointing_at(curator, group, "IsMemberOfNativeGroup") == [ann]
    assert curator.stored(bob, "groupMembership") == {"groups": []}
    updated = curator.updateCorpGroupProperties(
        "properties { displayName } editableProperties { slack }", urn=group, slack="#ask"
    )
    assert updated == {"properties": {"displayName": "Analysts"}, "editableProperties": {"slack": "#ask"}}
    curator.removeGroup(urn=group)
    assert curator.stored(ann, "nativeGroupMembership") == {"nativeGroups": []}

    external = curator.new("urn:li:corpGroup:%s", origin={"type": "EXTERNAL"})
    assert "identity provider" in curator.refusal("addGroupMembers", groupUrn=external, userUrns=[ann])[1]


def test_a_user_is_edited_suspended_and_removed(curator, backend):
    user, urn = curator.new("urn:li:corpuser:%s"), curator.new_table()
    drain(backend, "graph")
    curator.updateCorpUserProperties(urn=user, displayName="Ann", platformUrns=["urn:li:dataPlatform:hive"])
    curator.updateCorpUserProperties(urn=user, skills=["SQL"])
    assert curator.stored(user, "corpUserEditableInfo") == {
        "displayName": "Ann",
        "platforms": ["urn:li:dataPlatform:hive"],
        "skills": ["SQL"],
    }
    assert curator.updateUserStatus(urn=user, status="SUSPENDED") == user
    assert curator.ask.entity(user, "... on CorpUser { status }") == {"status": "SUSPENDED"}
    curator.addOwners(resourceUrn=urn, owners=[{"ownerUrn": user}, {"ownerUrn": TEAM}])
    curator.removeUser(urn=user)
    assert [each["owner"] for each in curator.stored(urn, "ownership")["owners"]] == [TEAM]
    assert "system user" in curator.refusal("removeUser", urn=ROOT_USER)[1]


def test_edges_indexed_at_once_stay_right_when_the_graph_role_follows(curator, backend):
    top, name = curator.createDomain(name="Top"), unique()
    low = curator.createDomain(id=name, name="Low", parentDomain=top)
    curator.deleteDomain(urn=low)
    assert pointing_at(curator, top, "IsPartOf") == []
    curator.createDomain(id=name, name="Again", parentDomain=top)
    assert pointing_at(curator, top, "IsPartOf") == [low]
    drain(backend, "graph")
    assert (pointing_at(curator, top, "IsPartOf"), is_current(backend, [top, low])) == ([low], True)
