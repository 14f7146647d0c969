// Places boxes from left to right with dagre, and draws the lines between them with d3.

const MARGIN = 24;

// d3's diagonal runs from top to bottom, so the axes are swapped on the way in and on the way out.
const diagonal = d3.svg.diagonal().projection((point) => [point.y, point.x]);
const curve = (from, to) => diagonal({ source: { x: from.y, y: from.x }, target: { x: to.y, y: to.x } });

/**
 * `boxes` maps an id to a width and a height; `links` are pairs of ids.
 * Returns the whole size, `box(id)` with x and y added, and `path(from, to, fromY, toY)`, whose heights are
 * measured from the top of each box.
 */
export function layOut(boxes, links, { across, down }) {
  // dagre keeps its nodes in plain objects, so it is given numbers and no text of anyone's.
  const numbers = new Map([...boxes.keys()].map((id, place) => [id, `n${place}`]));
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({
    rankdir: "LR",
    ranksep: across,
    nodesep: down,
    edgesep: 12,
    marginx: MARGIN,
    marginy: MARGIN,
  });
  for (const [id, { width, height }] of boxes) graph.setNode(numbers.get(id), { width, height });
  for (const [from, to] of links) if (from !== to) graph.setEdge(numbers.get(from), numbers.get(to), {});
  dagre.layout(graph);

  function box(id) {
    const { x, y, width, height } = graph.node(numbers.get(id));
    return { x: x - width / 2, y: y - height / 2, width, height };
  }

  function path(from, to, fromY, toY) {
    const [source, target] = [box(from), box(to)];
    const start = { x: source.x + source.width, y: source.y + (fromY ?? source.height / 2) };
    const end = { x: target.x - 3, y: target.y + (toY ?? target.height / 2) };
    if (end.x < start.x) return loopBack(start, end, Math.min(source.y, target.y) - down / 2);
    return throughLanes(start, end, graph.edge(numbers.get(from), numbers.get(to)).points, source.width);
  }

  return { width: graph.graph().width, height: graph.graph().height, box, path };
}

/** dagre gives a point in each gap and in each column of boxes. The latter mark lanes that it kept free. */
function throughLanes(start, end, points, width) {
  const lanes = points.slice(1, -1).filter((_, place) => place % 2);
  const stops = [
    start,
    ...lanes.flatMap(({ x, y }) => [
      { x: x - width / 2, y },
      { x: x + width / 2, y },
    ]),
    end,
  ];
  const curves = d3.range(0, stops.length, 2).map((place) => curve(stops[place], stops[place + 1]));
  return curves.map((each, place) => (place ? each.replace("M", "L") : each)).join("");
}

/** An edge of a cycle runs against the flow, above both of its boxes. */
function loopBack(start, end, top) {
  const [right, left] = [start.x + 36, end.x - 36];
  return `M${start.x},${start.y}C${right},${start.y} ${right},${top} ${start.x},${top}H${end.x}C${left},${top} ${left},${end.y} ${end.x},${end.y}`;
}

export const placed = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});
