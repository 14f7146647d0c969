// Sorts a graph into layers from left to right, and orders each layer so that few lines cross.

const SWEEPS = 12;

/**
 * `links` are distinct pairs of different numbers below `count`.
 * Returns the layers, the item of each number, and the lanes of each link. A lane is an item that keeps room
 * for a line in a layer that it passes. An item has its `layer`, and its neighbours `before` and `after`.
 */
export function layered(count, links) {
  const items = layersOf(...withoutCycles(count, links)).map((layer) => newItem(layer, false));
  const lanes = links.map(([from, to]) => join(items[from], items[to]));
  const layers = firstOrder(items, items.concat(lanes.flat()));
  return { layers: untangled(layers), items, lanes };
}

const newItem = (layer, isLane) => ({ layer, isLane, before: [], after: [] });

const lists = (count) => Array.from({ length: count }, () => []);

/** Gives an order in which all links point onwards, and the links with those that close a cycle turned. */
function withoutCycles(count, links) {
  const [leaving, reached] = [lists(count), new Set(links.map(([, to]) => to))];
  for (const link of links) leaving[link[0]].push(link);
  const [order, backward, seen, onPath] = [[], new Set(), new Set(), new Set()];
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    onPath.add(node);
    for (const link of leaving[node]) onPath.has(link[1]) ? backward.add(link) : visit(link[1]);
    onPath.delete(node);
    order.push(node);
  }
  [...leaving.keys()].sort((a, b) => reached.has(a) - reached.has(b)).forEach(visit);
  return [order.reverse(), links.map((link) => (backward.has(link) ? link.toReversed() : link))];
}

/** Puts each node after all that lead to it, and near the side on which it has more links. */
function layersOf(order, links) {
  const [before, after, layer] = [lists(order.length), lists(order.length), []];
  for (const [from, to] of links) {
    after[from].push(to);
    before[to].push(from);
  }
  const earliest = (node) => Math.max(-1, ...before[node].map((other) => layer[other])) + 1;
  const latest = (node) => Math.min(...after[node].map((other) => layer[other])) - 1;
  for (const node of order) layer[node] = earliest(node);
  for (const node of order.toReversed()) if (after[node].length) layer[node] = latest(node);
  for (const node of order) if (before[node].length > after[node].length) layer[node] = earliest(node);
  return layer;
}

/** Returns the lanes from left to right. A line that runs back also needs one beside each of its ends. */
function join(from, to) {
  const isBackward = to.layer < from.layer;
  const [left, right] = isBackward ? [to, from] : [from, to];
  const [first, last] = isBackward ? [left.layer, right.layer] : [left.layer + 1, right.layer - 1];
  const lanes = Array.from({ length: last - first + 1 }, (_, step) => newItem(first + step, true));
  const tie = (a, b) => {
    a.after.push(b);
    b.before.push(a);
  };
  const chain = isBackward ? lanes : [left, ...lanes, right];
  chain.slice(1).forEach((item, at) => tie(chain[at], item));
  if (isBackward) {
    tie(left, lanes[1]);
    tie(lanes.at(-2), right);
  }
  return lanes;
}

/** Walks depth first, which draws a tree with no crossing and keeps unconnected parts apart. */
function firstOrder(items, all) {
  const layers = lists(all.reduce((most, item) => Math.max(most, item.layer + 1), 0));
  const waiting = items.toReversed();
  while (waiting.length) {
    const item = waiting.pop();
    if (item.place !== undefined) continue;
    item.place = layers[item.layer].push(item) - 1;
    waiting.push(...item.before.toReversed(), ...item.after.toReversed());
  }
  return layers;
}

/** Sorts each layer by its neighbours, from each side in turn, and keeps the best order seen. */
function untangled(layers) {
  const copy = () => layers.map((layer) => [...layer]);
  let [best, fewest] = [copy(), crossings(layers)];
  for (let sweep = 0; sweep < SWEEPS && fewest > 0; sweep++) {
    const [side, inTurn] = sweep % 2 ? ["after", layers.toReversed()] : ["before", layers];
    for (const layer of inTurn) sortByNeighbours(layer, side);
    for (const layer of inTurn) swapPairs(layer, sweep % 4 > 1);
    const found = crossings(layers);
    if (found < fewest) [best, fewest] = [copy(), found];
  }
  for (const layer of best) layer.forEach((item, place) => (item.place = place));
  return best;
}

/** An item with no neighbour on that side keeps its place. */
function sortByNeighbours(layer, side) {
  const mean = (item) => item[side].reduce((sum, other) => sum + other.place, 0) / item[side].length;
  const moving = layer.filter((item) => item[side].length).map((item) => [mean(item), item]);
  const places = moving.map(([, item]) => item.place);
  moving.sort(([a], [b]) => a - b).forEach(([, item], at) => put(layer, item, places[at]));
}

/** Swaps two items that are next to each other where that saves a crossing, or with `ties` costs none. */
function swapPairs(layer, ties) {
  for (let place = 1; place < layer.length; place++) {
    const [upper, lower] = [layer[place - 1], layer[place]];
    let saved = 0;
    for (const side of ["before", "after"])
      for (const a of upper[side]) for (const b of lower[side]) saved += Math.sign(a.place - b.place);
    if (saved < (ties ? 0 : 1)) continue;
    put(layer, lower, place - 1);
    put(layer, upper, place);
  }
}

function put(layer, item, place) {
  layer[place] = item;
  item.place = place;
}

/** Counts with a Fenwick tree of the lines so far, by the place at which they end. */
function crossings(layers) {
  let count = 0;
  layers.slice(1).forEach((next, at) => {
    const ended = new Uint32Array(next.length + 1);
    for (const { after } of layers[at]) {
      const fromBottom = after.map((item) => next.length - item.place);
      for (const end of fromBottom) for (let i = end - 1; i > 0; i -= i & -i) count += ended[i];
      for (const end of fromBottom) for (let i = end; i <= next.length; i += i & -i) ended[i]++;
    }
  });
  return count;
}
