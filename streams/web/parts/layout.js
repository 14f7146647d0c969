// Places boxes from left to right, and draws the lines between them.

import { layered } from "./layers.js";
import { setLevels } from "./levels.js";

const MARGIN = 24;
const LANE = 12;
// A line ends this far before its box, to leave room for an arrowhead.
const TIP = 3;
const TURN = 24;

/**
 * `boxes` maps an id to a width, a height and, if not at half of that, the `port` at which lines meet it.
 * `links` are pairs of ids. The boxes of a layer get one width. Where the whole would be wider than `room`,
 * the widest layers give way, down to `narrowest`.
 * Returns the whole size, `box(id)` with x and y added, and `path(from, to, fromY, toY)`, whose heights are
 * measured from the top of each box.
 */
export function layOut(boxes, links, { across, down, room = Infinity, narrowest = 0 }) {
  const numbers = new Map([...boxes.keys()].map((id, place) => [id, place]));
  const keyOf = (from, to) => numbers.get(from) * boxes.size + numbers.get(to);
  const keys = [...new Set(links.filter(([from, to]) => from !== to).map(([from, to]) => keyOf(from, to)))];
  const pairs = keys.sort((a, b) => a - b).map((key) => [Math.floor(key / boxes.size), key % boxes.size]);
  const { layers, items, lanes } = layered(boxes.size, pairs);
  const lanesByKey = new Map(keys.map((key, at) => [key, lanes[at]]));

  for (const lane of lanes.flat()) Object.assign(lane, { width: 0, above: LANE / 2, below: LANE / 2 });
  [...boxes.values()].forEach(({ width, height, port = height / 2 }, at) =>
    Object.assign(items[at], {
      width,
      height,
      port,
      above: port + down / 2,
      below: height - port + down / 2,
    }),
  );
  setLevels(layers);
  const top = Math.min(...layers.flatMap((layer) => layer.slice(0, 1)).map((it) => it.y - it.above));
  const wanted = layers.map((layer) => Math.max(0, ...layer.map((item) => item.width)));
  const widest = Math.max(
    narrowest,
    widestThatFits(wanted, room - 2 * MARGIN - across * (layers.length - 1)),
  );
  let [x, bottom] = [MARGIN, 0];
  layers.forEach((layer, at) => {
    const width = Math.min(wanted[at], widest);
    for (const item of layer) {
      Object.assign(item, { x, width, y: Math.round(item.y - top + MARGIN - down / 2) });
      bottom = Math.max(bottom, item.y + item.below - down / 2);
    }
    x += width + across;
  });

  function box(id) {
    const { x, y, width, height, port } = items[numbers.get(id)];
    return { x, y: y - port, width, height };
  }

  function path(from, to, fromY, toY) {
    const [source, target] = [from, to].map((id) => items[numbers.get(id)]);
    const level = (item, y = item.port) => item.y - item.port + y;
    const start = { x: source.x + source.width, y: level(source, fromY) };
    const end = { x: target.x - TIP, y: level(target, toY) };
    if (from === to) return backward(start, [{ ...source, y: level(source, -down / 2) }], end);
    const passed = lanesByKey.get(keyOf(from, to));
    return source.layer < target.layer
      ? onward(start, passed, end)
      : backward(start, passed.toReversed(), end);
  }

  return { width: Math.max(x - across, 0) + MARGIN, height: bottom + MARGIN, box, path };
}

/** The greatest width to which these can be cut so that their sum fits. */
function widestThatFits(widths, room) {
  const sorted = widths.toSorted((a, b) => a - b);
  for (const [at, width] of sorted.entries()) {
    const share = Math.floor(room / (sorted.length - at));
    if (width > share) return share;
    room -= width;
  }
  return Infinity;
}

/** A curve that leaves and arrives level. It bends at `x`. */
const curve = (from, to, x = (from.x + to.x) / 2) => `C${x},${from.y} ${x},${to.y} ${to.x},${to.y}`;

const leftOf = ({ x, y }) => ({ x, y });
const rightOf = ({ x, y, width }) => ({ x: x + width, y });

function onward(start, lanes, end) {
  const exits = [start, ...lanes.map(rightOf)];
  const passes = lanes.map((lane, at) => `${curve(exits[at], leftOf(lane))}H${rightOf(lane).x}`);
  return `M${start.x},${start.y}${passes.join("")}${curve(exits.at(-1), end)}`;
}

/** A line of a cycle turns round, runs back along its lanes, and turns again. */
function backward(start, lanes, end) {
  const exits = [start, ...lanes.map(leftOf)];
  const passes = lanes.map(
    (lane, at) => `${curve(exits[at], rightOf(lane), at ? undefined : start.x + TURN)}H${lane.x}`,
  );
  return `M${start.x},${start.y}${passes.join("")}${curve(exits.at(-1), end, end.x - TURN)}`;
}

export const placed = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});
