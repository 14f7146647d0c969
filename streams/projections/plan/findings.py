"""Lists what is downstream of each break, in the lineage as it would be after the ingestion."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from streams.model.queries.lineage import Certainty, Direction, LineageQuery, Walk
from streams.model.queries.plan import Dependant, Finding, FindingKind
from streams.model.urns.columns import entity_of, split_column
from streams.model.urns.urn import COLUMN_PREFIX, entity_type_of
from streams.projections.lineage.impact import ColumnImpact, Downstream, table_impact
from streams.projections.lineage.walks import Hop, Step, is_job
from streams.projections.plan.assets import Assets
from streams.projections.plan.breaks import RECORD_TYPES, Break, Breaks
from streams.projections.plan.edges import GraphAfter

# The walks share so many nodes. After those, each goes only far enough to show whether it breaks anything.
_NODES = 300_000
_FEW_NODES = 50
# The findings share so many listed dependants. After those, each lists a few.
_LISTED = 20_000
_FEW_LISTED = 3

_Walker = Callable[[LineageQuery], Walk]


class _Node(NamedTuple):
    """A node that is affected. They sort as they are listed."""

    is_possible: bool
    degree: int
    urn: str


def findings_of(
    breaks: Breaks, graph: GraphAfter, assets: Assets, check: Callable[[], None]
) -> list[Finding]:
    """`check` is called before each walk, and may raise to end the work."""
    walks = _Walks(breaks, graph)
    reached = []
    for each in breaks:
        check()
        reached.append((each, *walks.reach(each)))
    assets.load({entity_of(node.urn) for _, nodes, _ in reached for node in nodes})
    grouped = [(each, _by_asset(each, nodes, assets), cut_off) for each, nodes, cut_off in reached]
    # The removal of a tag or an assertion is among the changes, and is no finding unless something reads it.
    grouped = [it for it in grouped if it[1] or it[2] or not _is_minor(it[0])]
    grouped.sort(key=lambda it: (all(nodes[0].is_possible for nodes in it[1].values()), not it[1], it[0].urn))

    room, listed = _LISTED, []
    for _, affected, _ in grouped:
        listed.append(list(affected)[: max(room, _FEW_LISTED)])
        room -= len(listed[-1])
    subjects = (urn for each in breaks for urn in (each.urn, each.upstream) if urn)
    described = assets.describe({*subjects, *(urn for urns in listed for urn in urns)})
    return [
        Finding(
            kind=each.kind,
            asset=described[each.urn],
            columns=list(dict.fromkeys(each.columns)),
            previous_type=each.previous_type,
            type=each.type,
            upstream=described[each.upstream] if each.upstream else None,
            affected=[Dependant(described[urn], *_how_affected(affected[urn])) for urn in urns],
            total=len(affected),
            cut_off=cut_off,
        )
        for (each, affected, cut_off), urns in zip(grouped, listed, strict=True)
    ]


class _Walks:
    """Walks from each break. A column that is itself dropped, or retyped in step, has its own finding."""

    def __init__(self, breaks: Breaks, graph: GraphAfter) -> None:
        self._graph, self._nodes_left = graph, _NODES
        narrowed = set(map(entity_of, breaks.dropped))
        self._columns = ColumnImpact(graph.hops(breaks.dropped, narrowed)).walk
        self._types = ColumnImpact(graph.hops(breaks.dropped | breaks.retyped, narrowed)).walk
        removed_jobs = {urn for it in breaks for urn in it.starts if is_job(urn)}
        hops = Downstream._make(
            partial(_unless_taken_over, it, removed_jobs, breaks.refed) for it in graph.hops()
        )
        self._tables: _Walker = partial(table_impact, downstream=hops)
        # One walk from all the starts reads the graph in a few queries, where each alone would take as many.
        everything = [urn for each in breaks for urn in (*each.starts, *each.suspects)]
        for walker, starts in self._by_walker(everything, self._columns):
            walker(_query(starts, _NODES))

    def reach(self, found: Break) -> tuple[list[_Node], bool]:
        """Gives the affected nodes, and whether there may be more."""
        nodes, cut_off = [_Node(True, 0, urn) for urn in found.suspects], False
        columns = self._types if found.kind is FindingKind.COLUMN_RETYPED else self._columns
        for urns, is_possible in ((found.starts, found.is_mild), (found.suspects, True)):
            for walker, starts in self._by_walker(urns, columns):
                walk = walker(_query(starts, max(self._nodes_left, _FEW_NODES)))
                self._nodes_left -= len(walk.results)
                nodes += (_Node(is_possible or it.possible, it.degree, it.urn) for it in walk.results)
                cut_off |= walk.cut_off is not None or self._graph.ran_out
        return nodes, cut_off

    def _by_walker(self, urns: Iterable[str], of_columns: _Walker) -> list[tuple[_Walker, list[str]]]:
        columns, tables = list[str](), list[str]()
        for urn in dict.fromkeys(urns):
            (columns if urn.startswith(COLUMN_PREFIX) else tables).append(urn)
        return [each for each in ((of_columns, columns), (self._tables, tables)) if each[1]]


def _unless_taken_over(hop: Hop, jobs: set[str], refed: set[str], urns: Sequence[str]) -> list[Step]:
    """Leaves out the steps from a removed job to what gets a new source, as when the job is renamed."""
    return [step for step in hop(urns) if not (step[1] in refed and urns[step[0]] in jobs)]


def _is_minor(found: Break) -> bool:
    return found.kind is FindingKind.ENTITY_REMOVED and entity_type_of(found.urn) != "dataset"


def _query(starts: Sequence[str], limit: int) -> LineageQuery:
    return LineageQuery(starts[0], Direction.DOWNSTREAM, limit=limit, also=tuple(starts[1:]))


def _by_asset(found: Break, nodes: Iterable[_Node], assets: Assets) -> dict[str, list[_Node]]:
    """Groups the nodes by their first sibling. What changes is not its own dependant; an edge's end is."""
    own = () if found.kind is FindingKind.EDGE_REMOVED else assets.group(found.urn)
    grouped: dict[str, list[_Node]] = {}
    for node in sorted(nodes):
        urn = entity_of(node.urn)
        if urn not in own and entity_type_of(urn) not in RECORD_TYPES and not assets.is_deleted(urn):
            grouped.setdefault(assets.group(urn)[0], []).append(node)
    return grouped


def _how_affected(nodes: Sequence[_Node]) -> tuple[Certainty, list[str]]:
    """Gives the columns reached, or none if the whole entity was, since any may then be affected."""
    is_possible = nodes[0].is_possible
    columns = [split_column(node.urn) for node in nodes if node.is_possible == is_possible]
    names = list(dict.fromkeys(each[1] for each in columns if each)) if all(columns) else []
    return Certainty.POSSIBLE if is_possible else Certainty.CERTAIN, names
