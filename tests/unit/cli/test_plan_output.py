"""Users' text stays text in a plan's comment and in a terminal."""

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from streams.cli.output.plan_markdown import comment
from streams.cli.output.plan_report import print_plan
from streams.errors import Cause
from streams.model.queries.lineage import Certainty
from streams.model.queries.plan import (
    Asset,
    ChangeKind,
    Dependant,
    EntityChange,
    Finding,
    FindingKind,
    NamedOwner,
    Plan,
    RefusedRecord,
)

MARKED = [
    "@everyone #1 :tada: https://example.com",
    "` [link](https://example.com) `` <img src=x> `",
    "a | b\n\n# heading\r</details>",
    "\x1b[2J\x9b\u202e\u2028\\",
    "`",
    " ",
    "",
]


def plan_with(text, findings=4, dependants=1):
    asset = Asset(text, text, text, [text], [NamedOwner(text, text, text)])
    affected = [Dependant(asset, Certainty.CERTAIN, [text])] * dependants
    found = [
        Finding(
            kind=list(FindingKind)[number % 4],
            asset=asset,
            columns=[text],
            previous_type=text,
            type=text,
            upstream=asset,
            affected=affected,
            total=dependants,
        )
        for number in range(findings)
    ]
    return Plan(
        records=1,
        breaking=True,
        partial=True,
        skipped=2,
        findings=[*found, Finding(kind=FindingKind.ENTITY_REMOVED, asset=asset)],
        refusals=1,
        refused=[RefusedRecord(text, Cause.BROKEN_RULE, text)],
        edges_added=0,
        edges_removed=0,
        changes=[EntityChange(text, ChangeKind.CHANGED, ["status"])],
    )


def outside_code(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(comment(plan_with(text), text))
    tokens = (token for block in blocks for token in block.children or [block])
    return [(it.type, "" if it.type == "code_inline" else it.content) for it in tokens]


@pytest.mark.parametrize("text", MARKED)
def test_users_text_changes_nothing_outside_code_spans(text):
    assert outside_code(text) == outside_code("plain text")


@pytest.mark.parametrize("text", MARKED)
def test_users_text_neither_controls_the_terminal_nor_adds_a_line(text, capsys):
    print_plan(plan_with("plain text"), "here")
    plain = capsys.readouterr()
    print_plan(plan_with(text), text)
    marked = capsys.readouterr()

    assert [each.count("\n") for each in marked] == [each.count("\n") for each in plain]
    assert "".join(marked).replace("\n", "").isprintable()


@pytest.mark.parametrize("text", ["orders", "\x1b`𝒳" * 300])
def test_a_comment_fits_github_and_says_what_it_leaves_out(text):
    written = comment(plan_with(text, findings=600, dependants=12), "here")
    findings, dependants = written.count("\n#### ") - 2, written.count("\n- certain")

    assert len(written.encode()) < 65_536 and "600 breaking changes" in written
    assert f"Left out: {600 - findings} more breaking changes." in written
    assert written.count(f"- and {12 - dependants // findings} more\n") == findings
    assert "This plan is partial" in written


def test_a_plan_says_what_it_could_not_compare():
    harmless = replace(plan_with("x"), findings=[], partial=False)
    urns = "urn:li:dataset:(urn:li:dataPlatform:dbt,pr_12.orders,PROD)", "urn:li:tag:new"
    new = replace(harmless, refusals=0, changes=[EntityChange(it, ChangeKind.CREATED, []) for it in urns])

    assert "compared with nothing: 1 dataset." in comment(new, "here")
    assert "compared with nothing" not in comment(harmless, "here")
    assert comment(replace(harmless, records=0), "here").startswith("### Metadata plan: nothing was checked")
