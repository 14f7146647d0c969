from functools import partial
from types import SimpleNamespace

from streams.model.queries.lineage import Direction, Neighbour
from streams.projections.lineage.lineage_map import FAN_OUT, MAX_NODES, MapRequest, choose

UP, DOWN = Direction.UPSTREAM, Direction.DOWNSTREAM


def chosen(pairs, manual=(), up=2, down=2, **options):
    edges = [SimpleNamespace(upstream=a, downstream=b, is_manual=(a, b) in manual) for a, b in pairs]

    def neighbours_of(urns, direction):
        near, far = ("downstream", "upstream") if direction is UP else ("upstream", "downstream")
        return {
            urn: [
                Neighbour(getattr(edge, far), edge, False, True)
                for edge in edges
                if getattr(edge, near) == urn
            ]
            for urn in urns
        }

    def first(urns, direction):
        found = neighbours_of(urns, direction)
        manual_first = partial(sorted, key=lambda each: not each.relationship.is_manual)
        wide = {urn for urn in urns if len(found[urn]) > 20}
        return {urn: manual_first(around)[:20] for urn, around in found.items()}, wide

    def among(urns, others, direction):
        found = neighbours_of(urns, direction)
        return {urn: [each for each in around if each.urn in others] for urn, around in found.items()}

    def count(urns, direction):
        return {urn: (len(around), False) for urn, around in neighbours_of(urns, direction).items()}

    graph = SimpleNamespace(first=first, among=among, count=count)
    return choose(MapRequest("centre", {UP: up, DOWN: down}, **options), graph)


def test_a_wide_node_shows_its_first_neighbours_with_manual_and_pinned_ones_and_counts_the_rest():
    found = chosen([("centre", f"n{n:03}") for n in range(100)], {("centre", "n099")}, pinned=["n050"])

    assert set(found.nodes) == {"centre", "n099", "n050", *(f"n{n:03}" for n in range(FAN_OUT - 1))}
    assert found.nodes["centre"][DOWN].hidden == 100 - FAN_OUT - 1


def test_expansions_chain_in_any_order_and_a_cycle_ends():
    pairs = [("centre", "a"), ("a", "b"), ("b", "c"), ("c", "centre"), ("x", "b")]

    found = chosen(pairs, up=0, down=1, expanded={UP: ["b"], DOWN: ["c", "b", "a"]})

    assert {(edge.upstream, edge.downstream) for edge in found.edges} == set(pairs)


def test_a_large_graph_is_cut_to_size_in_both_directions_and_what_is_left_out_is_counted():
    def tree(root):
        names = [f"{root}{n}" for n in range(1000)]
        return [(names[n // 10 - 1] if n >= 10 else "centre", name) for n, name in enumerate(names)]

    found = chosen([*tree("d"), *((b, a) for a, b in tree("u"))], up=5, down=5)

    assert MAX_NODES <= len(found.nodes) < MAX_NODES + FAN_OUT
    assert {"u9", "d9"} <= set(found.nodes)
    assert found.nodes["d9"][DOWN].hidden == 10
