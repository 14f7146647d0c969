"""Forms: defining, assigning, answering and verifying them."""

import json

import pytest

from streams.model.urns.urn import column_urn
from tests.support.aspects import column, owners, schema
from tests.support.datahub import run_datahub
from tests.support.graphql import STEWARD, TEAM, only, urns
from tests.support.samples import unique
from tests.support.stack import drain

WHOLE, COLUMNS = "STRUCTURED_PROPERTY", "FIELDS_STRUCTURED_PROPERTY"
ME = "urn:li:corpuser:curator"


@pytest.fixture
def tier(curator):
    return curator.createStructuredProperty(
        valueType="urn:li:dataType:datahub.string",
        entityTypes=[f"urn:li:entityType:datahub.{it}" for it in ("dataset", "schemaField")],
        allowedValues=[{"stringValue": "gold"}, {"stringValue": "tin"}],
    )


def prompt(name, asked, kind=WHOLE, **more):
    return {
        "id": name,
        "title": name.title(),
        "type": kind,
        "structuredPropertyParams": {"urn": asked},
        **more,
    }


def answer(table, form, name, asked, text="gold", kind=WHOLE, **more):
    params = {"structuredPropertyUrn": asked, "values": [{"stringValue": text}]}
    return {
        "urn": table,
        "formUrn": form,
        "promptId": name,
        "type": kind,
        "structuredPropertyParams": params,
    } | more


def progress(ask, table):
    """Each form's list, with the ids of its open and of its answered prompts."""
    parts = "{ form { urn } incompletePrompts { id } completedPrompts { id } }"
    selection = f"... on Dataset {{ forms {{ incompleteForms {parts} completedForms {parts} }} }}"
    return {
        it["form"]["urn"]: (name, *([each["id"] for each in it[key]] for key in it if key != "form"))
        for name, forms in (ask.entity(table, selection)["forms"] or {}).items()
        for it in forms
    }


def test_a_form_is_created_changed_and_deleted_with_its_assignments(curator, ask, tier):
    first, table = (
        [prompt("a", tier, required=True, description="Old"), prompt("b", tier)],
        curator.new_table(),
    )
    form = curator.createForm(name="Review", prompts=first, actors={"users": [STEWARD]})
    info = curator.updateForm(
        """info { name type prompts { id description required }
          actors { owners users { urn } groups { urn } } }""",
        urn=form,
        type="VERIFICATION",
        promptsToAdd=[prompt("a", tier), prompt("c", tier, required=True)],
        promptsToRemove=["b"],
        actors={"owners": False, "usersToRemove": [STEWARD], "groupsToAdd": [TEAM]},
    )["info"]
    assert info == {
        "name": "Review",
        "type": "VERIFICATION",
        "prompts": [{"id": it, "description": None, "required": it == "c"} for it in "ac"],
        "actors": {"owners": False, "users": [], "groups": [{"urn": TEAM}]},
    }
    for prompts, reason in (
        ([prompt("a", tier)] * 2, "two prompts have the id"),
        ([prompt("a", "urn:li:structuredProperty:nowhere")], "does not exist"),
        ([{"title": "Bare", "type": WHOLE}], "needs structuredPropertyParams"),
    ):
        assert reason in curator.refusal("createForm", name="Bad", prompts=prompts)[1]
    assert "does not exist" in curator.refusal("batchAssignForm", formUrn=f"{form}x", entityUrns=[table])[1]
    curator.batchAssignForm(formUrn=form, entityUrns=[table])
    assert progress(ask, table) == {form: ("incompleteForms", ["a", "c"], [])}
    curator.deleteForm(urn=form)
    assert (curator.exists(form), progress(ask, table)) == (False, {})


def test_a_form_is_answered_verified_and_removed(curator, ask, tier):
    table, prompts = curator.new_table(), [prompt(it, tier, required=it == "b") for it in "abc"]
    form = curator.createForm(name="Review", type="VERIFICATION", prompts=prompts)
    assert "is not assigned" in curator.refusal("submitFormPrompt", **answer(table, form, "a", tier))[1]
    curator.batchAssignForm(formUrn=form, entityUrns=[table])
    for wrong, reason in (
        (answer(table, form, "z", tier), "has no prompt"),
        (answer(table, form, "a", tier, "lead"), "allowed values"),
        (answer(table, form, "a", f"{tier}x"), "asks for"),
        (answer(table, form, "a", tier, kind=COLUMNS), "is of the type"),
        (answer(table, form, "a", tier, fieldPath="id"), "takes no fieldPath"),
        (answer(table, form, "a", tier, structuredPropertyParams=None), "at least one value"),
    ):
        assert reason in curator.refusal("submitFormPrompt", **wrong)[1]
    assert curator.stored_aspect(table, "forms").version == 1
    curator.submitFormPrompt(**answer(table, form, "a", tier))
    curator.batchAssignForm(formUrn=form, entityUrns=[table])
    assert progress(ask, table) == {form: ("incompleteForms", ["b", "c"], ["a"])}
    assert "is not complete" in curator.refusal("verifyForm", formUrn=form, entityUrn=table)[1]

    curator.submitFormPrompt(**answer(table, form, "b", tier, "tin"))
    assert progress(ask, table) == {form: ("completedForms", ["c"], ["a", "b"])}
    assert curator.stored(table, "structuredProperties")["properties"][0]["values"] == [{"string": "tin"}]
    for _ in range(2):
        curator.verifyForm(formUrn=form, entityUrn=table)
    assert [it["form"] for it in curator.stored(table, "forms")["verifications"]] == [form]
    hits = "searchResults { entity { urn } }"
    assert urns(ask.with_input("searchAcrossEntities", hits, orFilters=only("verifiedForms", form))) == [
        table
    ]

    curator.batchRemoveForm(formUrn=form, entityUrns=[table])
    assert not any(curator.stored(table, "forms").values())


def test_a_prompt_for_columns_is_answered_once_every_column_is(curator, ask, tier):
    typed = "[version=2.0].[type=string].buyer"
    table = curator.new(
        "urn:li:dataset:(urn:li:dataPlatform:s3,%s,PROD)", schemaMetadata=schema(column("id"), column(typed))
    )
    form = curator.createForm(name="Columns", prompts=[prompt("a", tier, COLUMNS, required=True)])
    curator.batchAssignForm(formUrn=form, entityUrns=[table])
    given = answer(table, form, "a", tier, kind=COLUMNS)
    assert "needs a fieldPath" in curator.refusal("submitFormPrompt", **given)[1]
    assert "has no column" in curator.refusal("submitFormPrompt", **given, fieldPath="none")[1]
    for spelling in ("buyer", typed):
        curator.submitFormPrompt(**given, fieldPath=spelling)
    assert progress(ask, table) == {form: ("incompleteForms", ["a"], [])}
    curator.submitFormPrompt(**given, fieldPath="id")
    assert progress(ask, table) == {form: ("completedForms", [], ["a"])}
    fields = curator.stored(table, "forms")["completedForms"][0]["completedPrompts"][0]["fieldAssociations"]
    assert [it["fieldPath"] for it in fields["completedFieldPrompts"]] == [typed, "id"]
    for path in ("id", typed):
        assert (
            curator.stored(column_urn(table, path), "structuredProperties")["properties"][0]["propertyUrn"]
            == tier
        )
    assert curator.stored(table, "structuredProperties") is None
    assert "not of the type VERIFICATION" in curator.refusal("verifyForm", formUrn=form, entityUrn=table)[1]


def test_only_an_assignee_verifies_and_a_limited_token_stays_inside_its_urns(curator, curator_with, tier):
    me, group = curator_with("read", "write"), curator.createGroup(name=unique())
    owned, other = curator.new_table(ownership=owners("curator")), curator.new_table()
    form = curator.createForm(
        name="Review", type="VERIFICATION", prompts=[prompt("a", tier)], actors={"groups": [group]}
    )
    curator.batchAssignForm(formUrn=form, entityUrns=[owned, other])
    for table in (owned, other):
        me.submitFormPrompt(**answer(table, form, "a", tier))

    def is_mine(caller):
        found = caller.ask.entity(form, "... on Form { info { actors { isAssignedToMe } } }")
        return found["info"]["actors"]["isAssignedToMe"]

    assert me.verifyForm(formUrn=form, entityUrn=owned) and is_mine(me) is False
    assert me.refusal("verifyForm", formUrn=form, entityUrn=other)[0] == 403
    curator.new(ME, nativeGroupMembership={"nativeGroups": [group]})
    assert me.verifyForm(formUrn=form, entityUrn=other) and is_mine(me) is True
    assert curator.stored(other, "forms")["verifications"][0]["lastModified"]["actor"] == ME
    assert is_mine(curator_with("read=urn:li:form:*")) is None

    fresh = curator.new_table()
    blind, narrow = curator_with(f"write={fresh}"), curator_with(f"write={fresh}", f"read={form}")
    assert blind.refusal("batchAssignForm", formUrn=form, entityUrns=[fresh])[0] == 403
    assert narrow.refusal("batchAssignForm", formUrn=form, entityUrns=[fresh, other])[0] == 403
    assert curator.stored(fresh, "forms") is None
    assert narrow.batchAssignForm(formUrn=form, entityUrns=[fresh])


def test_datahubs_forms_command(curator, backend, ask, url, tier, tmp_path):
    name, tag = unique(), curator.createTag(name=unique())
    listed, tagged, other = (curator.new_table() for _ in range(3))
    curator.addTag(tagUrn=tag, resourceUrn=tagged)
    asked = {"id": "a", "title": "Tier?", "type": WHOLE, "structured_property_urn": tier}
    entities = {"urns": [listed], "filters": {"types": ["dataset"], "tags": [tag]}}
    written = {"id": name, "name": "Review", "type": "VERIFICATION", "prompts": [asked], "entities": entities}
    (tmp_path / "forms.yaml").write_text(
        json.dumps([written | {"owners": ["steward"], "actors": {"owners": True}}])
    )
    run_datahub("forms", "upsert", "-f", "forms.yaml", home=tmp_path, server=url)
    drain(backend)
    form = f"urn:li:form:{name}"
    assigned = {form: ("incompleteForms", ["a"], [])}
    assert [progress(ask, it) for it in (listed, tagged, other)] == [assigned, assigned, {}]
    assert curator.stored(form, "ownership")["owners"][0]["owner"] == STEWARD
    got = json.loads(run_datahub("forms", "get", "--urn", form, home=tmp_path, server=url).stdout)
    assert (got["name"], got["prompts"]) == ("Review", [asked])

    curator.addTag(tagUrn=tag, resourceUrn=other)
    curator.createDynamicFormAssignment(
        formUrn=form, orFilters=curator.stored(form, "dynamicFormAssignment")["filter"]["or"]
    )
    drain(backend)
    assert progress(ask, other) == assigned


def test_deleting_a_property_removes_its_values_before_the_reply(curator, tier):
    table = curator.new_table()
    assets, params = [table, column_urn(table, "id")], answer(table, "", "", tier)["structuredPropertyParams"]
    for asset in assets:
        curator.upsertStructuredProperties(assetUrn=asset, structuredPropertyInputParams=[params])
    curator.deleteStructuredProperty(urn=tier)
    assert [curator.stored(it, "structuredProperties") for it in assets] == [{"properties": []}] * 2
