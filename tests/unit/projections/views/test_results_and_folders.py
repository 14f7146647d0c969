"""Excerpts, matching columns, namesakes and hierarchies."""

import pytest

from streams.projections.views.hierarchy import Hierarchy
from streams.projections.views.namesakes import qualify
from streams.projections.views.results import excerpt_of, matching_columns
from streams.projections.views.summary import Summary


@pytest.mark.parametrize(
    ("description", "excerpt"),
    [
        ("# Orders\n\nOne **row** for each [order](https://x.test/a).", "Orders · One row for each order."),
        ("Holds:\n\n- `id`\n- amount", "Holds: id · amount"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "a · b · 1 · 2"),
        ("two\nlines of snake_case_name, array<string>", "two lines of snake_case_name, array<string>"),
        (f"![logo](data:image/png;base64,{'A' * 9000}) After it", "After it"),
        ("<p>In <b>HTML</b></p>", "In HTML"),
        ("word " * 2000, ("word " * 60).strip() + "…"),
        ("---", ""),
    ],
    ids=range(8),
)
def test_an_excerpt_is_one_line_without_marks(description, excerpt):
    assert excerpt_of(description) == excerpt


def test_columns_match_by_name_or_else_by_description():
    fields = [
        {"fieldPath": "[version=2.0].[type=string].contact", "description": "An email"},
        {"fieldPath": "x"},
    ]
    matches = [("fieldDescriptions", "An email"), ("fieldPaths", "email")]
    assert matching_columns(matches, {"schemaMetadata": {"fields": fields}}) == ["email"]
    assert matching_columns(matches[:1], {"schemaMetadata": {"fields": fields}}) == ["contact"]


def qualifiers(*facts):
    summaries = [
        Summary(**{"urn": f"urn:li:tag:{n}", "type": "tag", "name": "x"} | it) for n, it in enumerate(facts)
    ]
    qualify(summaries)
    return [it.qualifiers for it in summaries]


def test_namesakes_get_the_least_that_tells_them_apart():
    assert qualifiers({"context": "a"}, {"name": "y"}, {"type": "domain"}) == [[], [], []]
    assert qualifiers({"context": "a", "platform": "p"}, {"context": "b", "platform": "p"}) == [["a"], ["b"]]
    grid = [{"platform": platform, "context": context} for platform in "pq" for context in "ab"]
    assert qualifiers(*grid) == [["p", "a"], ["p", "b"], ["q", "a"], ["q", "b"]]
    assert qualifiers({"context": "a"}, {"context": "a"}, {"context": "b"}) == [["a", "0"], ["a", "1"], ["b"]]


def test_a_guid_is_cut_short_only_where_that_still_tells_it_apart():
    ids = ["a" * 32, "b" * 32, "b" * 31 + "c"]
    assert qualifiers(*({"urn": f"urn:li:tag:{it}"} for it in ids)) == [["a" * 8], [ids[1]], [ids[2]]]


def test_a_hierarchy_reaches_each_folder_once():
    tree = Hierarchy(
        {"a": None, "b": "a", "c": "lost", "x": "z", "y": "z", "z": "y", "me": "me"}, ["named", "b"]
    )
    assert tree.children(None) == ["a", "lost", "me", "named", "y"]
    within = [tree.within(it) for it in tree.children(None)]
    assert within == [["a", "b"], ["lost", "c"], ["me"], ["named"], ["y", "z", "x"]]
