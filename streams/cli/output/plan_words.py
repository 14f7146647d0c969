"""The sentences of a plan's report. `Quote` makes users' text safe for where the report goes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from streams.cli.output.console import counted
from streams.model.queries.plan import Asset, ChangeKind, Dependant, Finding, FindingKind, Plan

Quote: TypeAlias = Callable[[str], str]

HARMLESS = "Nothing downstream breaks by these"

_NAMES = 8


def verdict(plan: Plan) -> str:
    if breaking := sum(each.is_breaking for each in plan.findings):
        return counted(breaking, "breaking change")
    if plan.refusals and not plan.records:
        return "Nothing was checked"
    return "No breaking change" + (" in what was checked" if plan.partial or plan.refusals else "")


def totals(plan: Plan) -> str:
    kinds = Counter(each.kind for each in plan.changes)
    parts = [f"{kinds[kind]:,} {kind}" for kind in ChangeKind if kinds[kind]]
    entities = f"Entities: {', '.join(parts)}." if parts else "Nothing would change."
    edges = f" Edges: {plan.edges_added:,} added, {plan.edges_removed:,} removed."
    return (
        f"{counted(plan.records, 'record')}. {entities}{edges * bool(plan.edges_added or plan.edges_removed)}"
    )


def warnings(plan: Plan) -> Iterator[str]:
    if plan.partial:
        skipped = f" It skipped {counted(plan.skipped, 'proposal')} for those." if plan.skipped else ""
        yield f"This plan is partial: the token is limited, and others' entities may break unseen.{skipped}"
    created = (each.urn for each in plan.changes if each.kind is ChangeKind.CREATED)
    if new := sum(urn.startswith("urn:li:dataset:") for urn in created):
        yield (
            f"New to the catalogue, and so compared with nothing: {counted(new, 'dataset')}."
            " One that exists under another name, schema or environment is not checked."
        )
    if plan.refusals:
        yield f"{counted(plan.refusals, 'record')} would be refused."


def heading(found: Finding, quote: Quote) -> str:
    name, columns = quote(found.asset.name), names(found.columns, quote)
    match found.kind:
        case FindingKind.COLUMN_DROPPED:
            return f"Column {columns} of {name} is dropped"
        case FindingKind.COLUMN_RETYPED:
            types = f"{quote(found.previous_type or '')} to {quote(found.type or '')}"
            return f"Column {columns} of {name} changes from {types}"
        case FindingKind.ENTITY_REMOVED:
            return f"The {kind_of(found.asset, quote)} {name} is removed"
    upstream = quote(found.upstream.name if found.upstream else "")
    return f"The edge from {upstream} to {name} is removed" + (f", for {columns}" if columns else "")


def dependant(each: Dependant, quote: Quote) -> str:
    columns = f" ({names(each.columns, quote)})" if each.columns else ""
    owners = names(list(dict.fromkeys(owner.name for owner in each.asset.owners)), quote)
    owned = f"owned by {owners}" if owners else "no owner"
    return f"{each.certainty}: {kind_of(each.asset, quote)} {quote(each.asset.name)}{columns}, {owned}"


def rest(found: Finding, shown: int) -> str | None:
    """Says what follows the dependants that are shown."""
    more = f"and {found.total - shown:,} more" if found.total > shown else None
    if found.cut_off:
        return f"{more or 'and perhaps more'}; the walk stopped at its limit"
    return more


def kind_of(asset: Asset, quote: Quote) -> str:
    """An edge can name a URN of any type."""
    return asset.type if asset.type.isascii() and asset.type.isalpha() else quote(asset.type)


def names(texts: Sequence[str], quote: Quote) -> str:
    more = f" and {len(texts) - _NAMES:,} more" if len(texts) > _NAMES else ""
    return ", ".join(map(quote, texts[:_NAMES])) + more
