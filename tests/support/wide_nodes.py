"""Small questions about nodes with 3,000 edges, and their answers.

3,000 tagged tables read the hub and write the sink, and the union reads them. Other tables are deleted.
"""

from streams.model.queries.graph import EdgeFilter, Side
from streams.model.queries.lineage import CutOff, Direction, First, LineageQuery, Only, View
from streams.service.lineage.walks import walk_in
from tests.support.samples import dataset

TOP, HUB, SINK, TAG = dataset("top"), dataset("hub"), dataset("sink"), "urn:li:tag:wide"
UNION, FIRST, LAST = dataset("union"), dataset("t10001"), dataset("t13000")
DOWN, UP = Direction.DOWNSTREAM, Direction.UPSTREAM


def reached(steps):
    return sorted(step[1] for step in steps)


def page(work, urn, side, *names):
    [found] = work.relationships.pages([urn], side, EdgeFilter(names=names), 0, 1)
    return [edge.other_end(urn) for edge in found]


def second_page(work, **among):
    first = work.relationships.scroll(EdgeFilter(**among), 1, None)
    return [
        it.source for it in work.relationships.scroll(EdgeFilter(**among), 1, first.scroll_id).relationships
    ]


SECOND = [dataset("t10002")]
READS = {
    "downstreams": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(), First(1))), [FIRST]),
    "upstreams": (lambda work: reached(work.lineage.hop([SINK], UP, View(), First(1))), [FIRST]),
    "in the past": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(as_of=9), First(1))), [FIRST]),
    "later": (
        lambda work: reached(work.lineage.hop([HUB], DOWN, View(), First(9, dataset("t12999")))),
        [LAST],
    ),
    "listed": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(), Only((LAST, TOP)))), [LAST]),
    "cut off": (lambda work: walk_in(work, LineageQuery(TOP, DOWN, depth=1)).cut_off, CutOff.DEPTH),
    "tagged": (lambda work: page(work, TAG, Side.INCOMING), [FIRST]),
    "writers": (lambda work: page(work, SINK, Side.INCOMING), [FIRST]),
    "another name": (lambda work: page(work, HUB, Side.INCOMING, "Asserts"), []),
    "the other side": (lambda work: page(work, HUB, Side.OUTGOING), [TOP]),
    "its own": (lambda work: page(work, LAST, Side.OUTGOING, "TaggedWith"), [TAG]),
    "a wide owner's": (lambda work: page(work, UNION, Side.OUTGOING), [FIRST]),
    "none of its own": (lambda work: page(work, UNION, Side.OUTGOING, "TaggedWith"), []),
    "its total": (lambda work: work.relationships.totals([HUB], Side.OUTGOING, EdgeFilter()), [1]),
    "scroll": (lambda work: second_page(work, destinations=(TAG,)), SECOND),
    "lineage scroll": (lambda work: second_page(work, downstream_of=(HUB,), upstream_of=(HUB,)), [FIRST]),
}
SCROLLS = [EdgeFilter(sources=(UNION,)), EdgeFilter(upstream_of=(UNION,)), EdgeFilter(destinations=(TAG,))]
