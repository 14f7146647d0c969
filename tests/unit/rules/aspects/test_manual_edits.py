"""People's edits under later ingestion, and taking them back."""

import pytest

from streams.errors import Refusal
from streams.model.curation import (
    TAGS,
    ChangeItems,
    ChangeOwners,
    Describe,
    Now,
    OwnerRole,
    Relabel,
    Revert,
    SetDomain,
    SetFields,
    Step,
    Target,
)
from streams.model.pipeline.records import ChangeType, Origin, Status
from streams.rules.curation.apply import apply_steps
from streams.rules.curation.undo import why_not_undone
from tests.support.rules import Entities, Subject
from tests.support.samples import dataset, schema

ORDERS, ANA, BEN = dataset("orders"), "urn:li:corpuser:ana", "urn:li:corpuser:ben"
A, B, C = (f"urn:li:tag:{name}" for name in "abc")
SALES, STOCK = "urn:li:domain:sales", "urn:li:domain:stock"
TERM, TIER = "urn:li:glossaryTerm:revenue", "urn:li:structuredProperty:tier"
STAMP = {"time": 0, "actor": BEN}


class Table(Subject):
    def ingest(self, aspect, value, change_type=ChangeType.UPSERT):
        return self.put(aspect, value, change_type, system_metadata={"runId": "nightly"}).status

    def edit(self, *edits, column=None):
        steps = [Step([Target(self.urn, column)], edits)]
        mentioned = {A, B, C, ANA, BEN, SALES, STOCK}
        self.entities.run(lambda state: apply_steps(state, steps, Origin(ANA), mentioned), [self.urn])

    def stored(self, aspect):
        return self.entities.aspects(self.urn).get(aspect)

    def undoing(self, aspect, *edits, column=None):
        """Makes the edits, and gives the one that takes them back."""
        old = self.stored(aspect)
        self.edit(*edits, column=column)
        return Revert(aspect, old.value() if old else {}, self[aspect], old.system_metadata if old else {})

    @property
    def tags(self):
        return [each["tag"] for each in self["globalTags"]["tags"]]


def tags(*urns):
    return {"tags": [{"tag": urn} for urn in urns]}


def table_in(entities):
    table = Table(entities, ORDERS)
    table.ingest("globalTags", tags(A, B))
    return table


@pytest.fixture
def table(model):
    return table_in(Entities(model))


def test_an_ingestion_keeps_what_a_person_added_or_removed_and_replaces_the_rest(table):
    table.edit(Relabel(TAGS, add=(C,), remove=(A,)))
    assert table.ingest("globalTags", tags(A, B)) is Status.UNCHANGED
    assert table.ingest("globalTags", tags(A)) is Status.APPLIED
    assert table.tags == [C]
    assert table.ingest("globalTags", tags(A)) is Status.UNCHANGED
    add_a = [{"op": "add", "path": f"/tags/{A}", "value": {"tag": A}}]
    assert table.ingest("globalTags", add_a, ChangeType.PATCH) is Status.UNCHANGED


def test_a_program_outside_a_run_ends_only_the_edits_that_it_contradicts(table):
    table.edit(Relabel(TAGS, add=(C,), remove=(A,)))
    table.put("globalTags", tags(B))
    assert table.tags == [B]
    table.ingest("globalTags", tags(A, B, C))
    assert table.tags == [B, C]
    table.ingest("globalTags", tags())
    assert table.tags == []


def test_the_setting_lets_an_ingestion_overwrite(model):
    table = table_in(Entities(model, keep_manual_edits=False))
    table.edit(Relabel(TAGS, add=(C,), remove=(A,)))
    table.ingest("globalTags", tags(A, B))
    assert table.tags == [A, B]


def test_a_value_that_nobody_edited_is_stored_as_sent(table):
    table.ingest("globalTags", tags(C, A))
    assert table.tags == [C, A]
    assert "properties" not in table.stored("globalTags").system_metadata


def tier(text):
    return {"propertyUrn": TIER, "values": [{"string": text}]}


def link(label):
    return {"url": "https://wiki.example", "description": label}


@pytest.mark.parametrize(
    ("aspect", "sent", "edit"),
    [
        (
            "ownership",
            {"owners": [{"owner": BEN, "type": "DATAOWNER"}], "lastModified": STAMP},
            ChangeOwners(add=(OwnerRole(ANA, "DATA_STEWARD"),), remove=(OwnerRole(BEN),)),
        ),
        ("domains", {"domains": [SALES]}, SetDomain(STOCK)),
        ("domains", {"domains": [SALES]}, SetDomain(None)),
        (
            "deprecation",
            {"deprecated": False, "note": "", "actor": BEN},
            SetFields("deprecation", {"deprecated": True}),
        ),
        (
            "deprecation",
            {"deprecated": True, "note": "Old", "actor": BEN},
            SetFields("deprecation", {"deprecated": False, "note": ""}),
        ),
        (
            "institutionalMemory",
            {"elements": [link("Wiki") | {"createStamp": STAMP}]},
            ChangeItems(
                "institutionalMemory",
                ("elements",),
                [link("Guide")],
                [link("Wiki")],
                ("url", "description"),
                {"createStamp": Now.STAMP},
            ),
        ),
        (
            "structuredProperties",
            {"properties": [tier("gold")]},
            ChangeItems("structuredProperties", ("properties",), [tier("tin")], key=("propertyUrn",)),
        ),
    ],
)
def test_each_kind_of_edit_stays_and_its_undo_gives_it_back_to_the_ingestion(table, aspect, sent, edit):
    table.ingest(aspect, sent)
    ingested = table[aspect]
    undo = table.undoing(aspect, edit)
    assert table[aspect] != ingested
    assert table.ingest(aspect, sent) is Status.UNCHANGED
    table.edit(undo)
    assert table.stored(aspect).system_metadata["properties"] == {"manualEdits": ""}
    table.ingest(aspect, sent)
    assert table[aspect] == ingested


def test_a_source_can_deprecate_anew_what_a_person_ended(table):
    table.ingest("deprecation", {"deprecated": True, "note": "Old", "actor": BEN})
    table.edit(SetFields("deprecation", {"deprecated": False, "note": ""}))
    table.ingest("deprecation", {"deprecated": True, "note": "Dropped in May", "actor": BEN})
    assert table["deprecation"]["note"] == "Dropped in May"


def test_a_terms_definition_stays_while_its_name_follows_the_glossary(model):
    term = Table(Entities(model), TERM)
    term.ingest("glossaryTermInfo", {"name": "Revenue", "definition": "Money", "termSource": "INTERNAL"})
    assert "created" in why_not_undone("glossaryTermInfo", _by_hand(term.stored("glossaryTermInfo")), None)
    term.edit(Describe("Money in, less refunds"))
    term.ingest("glossaryTermInfo", {"name": "Net revenue", "definition": "Money", "termSource": "INTERNAL"})
    assert [term["glossaryTermInfo"][it] for it in ("name", "definition")] == [
        "Net revenue",
        "Money in, less refunds",
    ]


def _by_hand(stored):
    return type(stored)(stored.json, 1, stored.revision, ANA, {})


def test_an_undo_keeps_later_changes_of_other_items_and_is_made_once(table):
    undo = table.undoing("globalTags", Relabel(TAGS, remove=(A,)))
    table.edit(Relabel(TAGS, add=(C,)))
    table.edit(undo)
    assert table.tags == [B, C, A]
    with pytest.raises(Refusal, match="taken back already"):
        table.edit(undo)
    table.ingest("globalTags", tags())
    assert table.tags == [C]


def test_an_undo_of_a_column_edit_keeps_the_columns_others_and_refuses_a_later_text(table):
    aspect = "editableSchemaMetadata"
    table.ingest("schemaMetadata", schema("id"))
    first = table.undoing(aspect, Describe("One"), column="id")
    tagging = table.undoing(aspect, Relabel(TAGS, add=(A,)), column="id")
    second = table.undoing(aspect, Describe("Two"), column="id")
    with pytest.raises(Refusal, match="undo that one first"):
        table.edit(first)
    table.edit(tagging)
    table.edit(second)
    assert table[aspect]["editableSchemaFieldInfo"] == [
        {"fieldPath": "id", "description": "One", "globalTags": {"tags": []}}
    ]


def test_an_ingestions_change_is_not_undone_and_nor_is_one_whose_predecessor_is_gone(table):
    assert "roll the run back" in why_not_undone("globalTags", table.stored("globalTags"), None)
    table.edit(Relabel(TAGS, add=(C,)))
    assert "no longer kept" in why_not_undone("globalTags", table.stored("globalTags"), None)
