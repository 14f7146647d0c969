"""Prints a plan in a terminal."""

from streams.cli.output import plan_words as words
from streams.cli.output.console import out, print_error
from streams.model.queries.plan import ChangeKind, Plan
from streams.model.text import visible

_CHANGES_OF_A_KIND = 10


def print_plan(plan: Plan, compared_with: str) -> None:
    out.print(f"Compared with {visible(compared_with)}")
    out.print(words.totals(plan))
    for kind in ChangeKind:
        changes = [each for each in plan.changes if each.kind is kind]
        for each in changes[:_CHANGES_OF_A_KIND]:
            aspects = f": {', '.join(each.aspects)}" if kind is ChangeKind.CHANGED else ""
            out.print(visible(f"  {kind} {each.urn}{aspects}"), style="dim")
        if len(changes) > _CHANGES_OF_A_KIND:
            out.print(
                f"  and {len(changes) - _CHANGES_OF_A_KIND:,} more {kind}; --json lists all", style="dim"
            )
    if harmless := [found for found in plan.findings if not found.is_breaking]:
        out.print(f"\n{words.HARMLESS}:", style="bold")
        out.print("\n".join(f"  {words.heading(found, visible)}" for found in harmless))
    for found in (each for each in plan.findings if each.is_breaking):
        out.print(f"\n{words.heading(found, visible)}", style="bold red")
        lines = [f"{words.dependant(it, visible)}  {visible(it.asset.urn)}" for it in found.affected]
        out.print("\n".join(f"  {it}" for it in (*lines, words.rest(found, len(lines))) if it))
    for refused in plan.refused:
        print_error(visible(f"{refused.position}: {refused.cause}: {refused.reason}"))
    out.print()
    for warning in words.warnings(plan):
        out.print(warning, style="yellow")
    out.print(f"{words.verdict(plan)}.", style="bold red" if plan.breaking else "bold")
