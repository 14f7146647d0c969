// Gives each item of a layered graph its level, so that lines are short and straight.

const SWEEPS = 40;
// How hard a line pulls, by how many of its ends are lanes. A long line should bend the least.
const PULLS = [1, 2, 8];

/** Sets `y` on each item, in the order of its layer. An item takes the room `above` and `below` that. */
export function setLevels(layers) {
  for (const layer of layers) for (const item of layer) item.y = 0;
  for (const layer of layers) settle(layer, ["before"]);
  for (const layer of layers.toReversed()) settle(layer, ["after"]);
  for (let sweep = 0; sweep < SWEEPS; sweep++)
    for (const layer of sweep % 2 ? layers.toReversed() : layers) settle(layer, ["before", "after"]);
  straighten(layers, (a, b) => a.isLane && b.isLane);
  straighten(layers, () => true);
}

/** Moves a layer's items as near to their neighbours as they fit. Those that would overlap move as one. */
function settle(layer, sides) {
  const runs = [];
  let stacked = 0;
  for (const item of layer) {
    const offset = stacked + item.above;
    stacked = offset + item.below;
    // A slight pull to where it is holds an item that has no neighbours.
    let run = { members: [[item, offset]], pull: 0.001, sum: 0.001 * (item.y - offset) };
    for (const side of sides)
      for (const other of item[side]) {
        const pull = PULLS[item.isLane + other.isLane];
        run.pull += pull;
        run.sum += pull * (other.y - offset);
      }
    while (runs.length && startOf(runs.at(-1)) >= startOf(run)) {
      const upper = runs.pop();
      upper.members.push(...run.members);
      run = { members: upper.members, pull: upper.pull + run.pull, sum: upper.sum + run.sum };
    }
    runs.push(run);
  }
  for (const run of runs) for (const [item, offset] of run.members) item.y = startOf(run) + offset;
}

const startOf = (run) => run.sum / run.pull;

/** Puts each chain of items that lead only to each other on one level, as far as there is room. */
function straighten(layers, mayJoin) {
  const done = new Set();
  const next = (item) =>
    item.after.length === 1 &&
    item.after[0].before.length === 1 &&
    mayJoin(item, item.after[0]) &&
    item.after[0];
  for (const first of layers.flat()) {
    const chain = [];
    let [low, high] = [-Infinity, Infinity];
    for (let item = first; item && !done.has(item); item = next(item)) {
      const { [item.place - 1]: upper, [item.place + 1]: lower } = layers[item.layer];
      const least = Math.max(low, upper ? upper.y + upper.below + item.above : low);
      const most = Math.min(high, lower ? lower.y - lower.above - item.below : high);
      if (least > most + 0.01) break;
      [low, high] = [least, most];
      chain.push(item);
      done.add(item);
    }
    const mean = chain.reduce((sum, item) => sum + item.y, 0) / chain.length;
    for (const item of chain) item.y = Math.min(Math.max(mean, low), high);
  }
}
