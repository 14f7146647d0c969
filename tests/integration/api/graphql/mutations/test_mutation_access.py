"""What a token may change. `test_graphql_guards.py` tries every mutation with a token that may not."""

from tests.support.graphql import SALES
from tests.support.samples import unique

ACTOR = "urn:li:corpuser:curator"
TEXT = {"text": "Notes"}


def test_the_creator_is_recorded_and_owns_what_it_creates(curator_with):
    writer = curator_with("write")
    owned = writer.createApplication(properties={"name": "Owned"})
    assert writer.stored_aspect(owned, "applicationProperties").actor == ACTOR
    (owner,) = writer.stored(owned, "ownership")["owners"]
    assert (owner["owner"], owner["type"]) == (ACTOR, "TECHNICAL_OWNER")
    unowned = writer.createApplication(properties={"name": "Not"}, shouldAddCreatorAsOwner=False)
    assert writer.stored(unowned, "ownership") is None


def test_a_delete_that_removes_references_needs_a_token_with_no_limit(curator, curator_with):
    tag, table = curator.createTag(name="Tag"), curator.new_table()
    limited = curator_with(f"delete={tag}", f"delete={table}")
    assert (limited.refusal("deleteTag", urn=tag)[0], curator.exists(tag)) == (403, True)
    limited.batchUpdateSoftDeleted(urns=[table], deleted=True)
    assert curator.stored_aspect(table, "status").actor == ACTOR
    curator_with("delete").deleteTag(urn=tag)
    assert not curator.exists(tag)


def test_a_change_of_members_needs_both_the_group_and_the_users(curator, curator_with):
    group, user = curator.createGroup(name="Group"), curator.new("urn:li:corpuser:%s")
    for covered in (group, user):
        assert (
            curator_with(f"write={covered}").refusal("addGroupMembers", groupUrn=group, userUrns=[user])[0]
            == 403
        )
    curator_with(f"write={group}", f"write={user}").addGroupMembers(groupUrn=group, userUrns=[user])
    assert curator.stored(user, "nativeGroupMembership") == {"nativeGroups": [group]}


def test_an_asset_cannot_be_taken_from_a_product_beyond_the_limit(curator, curator_with):
    theirs, ours = (curator.createDataProduct(properties={"name": "P"}, domainUrn=SALES) for _ in range(2))
    table = curator.new_table()
    curator.batchSetDataProduct(dataProductUrn=theirs, resourceUrns=[table])
    limited = curator_with(f"write={table}", f"write={ours}")
    code, message = limited.refusal("batchSetDataProduct", dataProductUrn=ours, resourceUrns=[table])
    assert (code, theirs in message) == (403, False)
    assert [len(curator.stored(it, "dataProductProperties").get("assets", ())) for it in (theirs, ours)] == [
        1,
        0,
    ]
    for product in (theirs, ours):
        curator.deleteDataProduct(urn=product)


def test_a_document_stays_if_one_below_it_is_beyond_the_limit(curator, curator_with):
    top = curator.createDocument(contents=TEXT)
    low = curator.createDocument(contents=TEXT, parentDocument=top)
    code, message = curator_with(f"delete={top}").refusal("deleteDocument", urn=top)
    assert (code, low in message) == (403, False)
    assert curator.stored(top, "status") is curator.stored(low, "status") is None


def test_a_reply_shows_nothing_to_a_token_that_may_not_read(curator, curator_with):
    table = curator.new_table(datasetProperties={"description": "Secret"})
    writer = curator_with(f"write={table}", f"read=urn:li:tag:{unique()}")
    assert writer.updateDataset("urn description", urn=table, input={}) == {"urn": table, "description": None}
    assert writer.removeStructuredProperties(assetUrn=table, structuredPropertyUrns=[]) is None
