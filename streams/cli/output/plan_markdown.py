"""Writes a plan as a comment for a pull request.

Users' text is only ever in code spans, where GitHub reads no mention, link, emoji or HTML.
"""

import re
from collections.abc import Iterator

from streams.cli.output import plan_words as words
from streams.cli.output.console import counted
from streams.model.queries.plan import ChangeKind, Finding, Plan
from streams.model.text import shortened, visible

# GitHub takes 65,536 characters. This leaves room for a line of the workflow's own.
MAX_BYTES = 65_000
# How many breaking changes, dependants of each, and items of other lists to give. The first to fit is taken.
_SIZES = ((500, 200, 100), (200, 50, 30), (200, 10, 20), (100, 5, 10), (40, 3, 5), (10, 2, 2), (1, 1, 1))


def comment(plan: Plan, compared_with: str) -> str:
    for size in _SIZES:
        text = b""
        for line in _lines(plan, compared_with, *size):
            if len(text := text + f"{line}\n".encode()) > MAX_BYTES:
                break
        else:
            break
    return text.decode()


def code(text: str) -> str:
    """A code span that nothing in the text can end."""
    text = shortened(visible(text), 300)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"


def _lines(plan: Plan, compared_with: str, findings: int, dependants: int, others: int) -> Iterator[str]:
    yield from (f"### Metadata plan: {words.verdict(plan).lower()}", "")
    yield f"{words.totals(plan)} Compared with {code(compared_with)}."
    for warning in words.warnings(plan):
        yield from ("", f"**{warning}**")
    breaking = [each for each in plan.findings if each.is_breaking]
    for found in breaking[:findings]:
        yield from _finding(found, dependants)
    if left_out := len(breaking[findings:]):
        yield from ("", f"Left out: {counted(left_out, 'more breaking change')}.")
    if harmless := [each for each in plan.findings if not each.is_breaking]:
        yield from ("", f"#### {words.HARMLESS}", "")
        yield from (f"- {words.heading(each, code)}" for each in harmless[:others])
        yield from _more(len(harmless) - others)
    if plan.refused:
        yield from ("", "#### Refused records", "")
        yield from (
            f"- In {code(it.position)}, {it.cause}: {code(it.reason)}" for it in plan.refused[:others]
        )
        yield from _more(plan.refusals - len(plan.refused[:others]))
    if plan.changes:
        yield from ("", "<details><summary>Entities that change</summary>", "")
        order = list(reversed(ChangeKind))
        for each in sorted(plan.changes, key=lambda it: order.index(it.kind))[:others]:
            aspects = f": {words.names(each.aspects, code)}" if each.kind is ChangeKind.CHANGED else ""
            yield f"- {each.kind} {code(each.urn)}{aspects}"
        yield from (*_more(len(plan.changes) - others), "", "</details>")


def _finding(found: Finding, dependants: int) -> Iterator[str]:
    yield from ("", f"#### {words.heading(found, code)}", "")
    shown = found.affected[:dependants]
    yield from (f"- {words.dependant(each, code)}" for each in shown)
    if rest := words.rest(found, len(shown)):
        yield f"- {rest}"


def _more(count: int) -> list[str]:
    return [f"- and {count:,} more"] if count > 0 else []
