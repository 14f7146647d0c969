"""The layout of boxes and lines, measured in the browser, and the gestures that move it."""

import json
import random
from itertools import combinations, pairwise

import pytest
from playwright.sync_api import expect

from streams.local.demo import SHOWCASE
from tests.support.browser import entity_page, watched_page

WIDTH_IS = (
    """width => Math.abs(document.querySelector(".centre").getBoundingClientRect().width - width) < 1"""
)
# Gives the boxes, and each line as points along it.
LAY_OUT = """async ([sizes, links, options]) => {
    const { layOut } = await import("/static/parts/layout.js");
    const boxes = new Map(sizes.map(([width, height], id) => [id, { width, height }]));
    const layout = layOut(boxes, links, { across: 54, down: 22, ...options });
    const line = document.createElementNS("http://www.w3.org/2000/svg", "path");
    function points([from, to]) {
        line.setAttribute("d", layout.path(from, to));
        const length = line.getTotalLength();
        const along = Array.from({ length: 25 }, (_, step) => line.getPointAtLength((length * step) / 24));
        return along.map(({ x, y }) => [x, y]);
    }
    const sides = ({ x, y, width, height }) => [x, y, x + width, y + height];
    const placed = [...boxes.keys()].map(layout.box).map(sides);
    return JSON.stringify([[layout.width, layout.height], placed, links.map(points)]);
}"""


@pytest.fixture(scope="module")
def page(browser, demo_site):
    with watched_page(browser, demo_site.url) as page:
        page.goto(entity_page(SHOWCASE, tab="lineage"))
        yield page


def lay_out(page, sizes, links, **options):
    return json.loads(page.evaluate(LAY_OUT, [sizes, links, options]))


def random_graph(count, cycles):
    chance = random.Random(count)
    sizes = [(chance.randint(150, 300), chance.choice([52, 52, 200])) for _ in range(count)]
    links = [sorted(chance.sample(range(count), 2)) for _ in range(count * 3 // 2)]
    return sizes, links + ([link[::-1] for link in links[::7]] + [[0, 0]] if cycles else [])


@pytest.mark.parametrize("cycles", [False, True])
@pytest.mark.parametrize("count", [2, 9, 40, 200])
def test_boxes_stay_apart_and_each_line_joins_its_two_and_passes_through_none(page, count, cycles):
    sizes, links = random_graph(count, cycles)
    (width, height), boxes, lines = lay_out(page, sizes, links)

    assert all(0 < box[0] < box[2] < width and 0 < box[1] < box[3] < height for box in boxes)
    assert all(a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1] for a, b in combinations(boxes, 2))
    for (source, target), line in zip(links, lines, strict=True):
        (_, top, right, bottom), (left, its_top, _, its_bottom) = boxes[source], boxes[target]
        assert line[0] == pytest.approx([right, (top + bottom) / 2], abs=1)
        assert line[-1] == pytest.approx([left - 3, (its_top + its_bottom) / 2], abs=1)
        assert cycles or all(a[0] <= b[0] + 0.01 for a, b in pairwise(line))
        assert not any(it[0] < x < it[2] and it[1] < y < it[3] for x, y in line[1:] for it in boxes)


def test_the_picture_does_not_depend_on_the_order_of_links_and_keeps_its_order_when_a_box_grows(page):
    sizes, links = random_graph(40, cycles=True)
    boxes = lay_out(page, sizes, links)[1]
    grown = lay_out(page, [(sizes[0][0], 600), *sizes[1:]], links)[1]

    assert lay_out(page, sizes, links[::-1])[1] == boxes
    assert sorted(range(40), key=grown.__getitem__) == sorted(range(40), key=boxes.__getitem__)


def test_lines_that_need_not_cross_do_not_and_a_chain_is_straight_and_short(page):
    ladder = [[0, 6], [0, 4], [1, 7], [1, 5], [2, 6], [2, 5], [3, 7]]
    boxes = lay_out(page, [(100, 50)] * 8, ladder)[1]
    levels = [(boxes[source][1], boxes[target][1]) for source, target in ladder]
    assert all((a[0] - b[0]) * (a[1] - b[1]) >= 0 for a, b in combinations(levels, 2))

    boxes = lay_out(page, [(100, 50)] * 5, [[0, 1], [1, 2], [2, 3], [4, 3]])[1]
    assert boxes[0][1] == boxes[1][1] == boxes[2][1]
    assert boxes[4][0] == boxes[2][0]


@pytest.mark.parametrize(
    ("room", "widths"), [(2000, [100, 500, 400]), (956, [100, 350, 350]), (300, [100, 200, 200])]
)
def test_the_widest_layers_give_way_only_where_room_is_short(page, room, widths):
    boxes = lay_out(page, [(100, 50), (500, 50), (400, 50)], [[0, 1], [1, 2]], room=room, narrowest=200)[1]

    assert [right - left for left, _, right, _ in boxes] == widths


def test_the_graph_is_moved_by_drag_wheel_keys_and_pinch(page):
    centre = page.locator(".node.centre")
    expect(centre).to_be_in_viewport()
    first = centre.bounding_box()
    x, y = first["x"] + 60, first["y"] + 20

    def is_scaled(factor):
        page.wait_for_function(WIDTH_IS, arg=first["width"] * factor)

    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 100, y + 50, steps=3)
    page.mouse.up()
    assert centre.bounding_box() == pytest.approx(first | {"x": x - 160, "y": y + 30}, abs=1)
    expect(page.get_by_label("Details")).to_be_hidden()

    page.mouse.wheel(0, 500)
    is_scaled(0.5)
    assert centre.bounding_box()["x"] == pytest.approx(x - 130, abs=1)
    page.keyboard.press("+")
    is_scaled(0.625)

    touch = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", [-50, 50]), ("touchMove", [-100, 100]), ("touchEnd", [])):
        points = [{"x": x + each, "y": y} for each in reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    is_scaled(1.25)
    page.get_by_role("button", name="Fit").click()
    is_scaled(1)
