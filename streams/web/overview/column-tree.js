// Which columns the tree shows: pure, apart from the set of open structs.

const KEY_MARK = /^\[key=True\]\.?/;
// Up to this many columns, structs start open.
const FEW = 100;

export class ColumnTree {
  #below;
  #byName;

  constructor(columns) {
    this.columns = columns;
    this.#byName = new Map(columns.map((column) => [column.name, column]));
    this.#below = Map.groupBy(columns, (column) => column.parent);
    this.structs = [...this.#below.keys()].filter(Boolean);
    this.open = new Set(columns.length <= FEW ? this.structs : []);
    this.hasKey = columns.some(isOfKey);
  }

  /** Finds a column by its identity, its field path or its name in a sibling. */
  find(text) {
    const id = text.replace(/\.\[type=([^[\]]|\[[^[\]]*\])*\](?=\.|$)/g, "").replace("[version=2.0].", "");
    const exact = this.#byName.get(text) ?? this.#byName.get(id) ?? this.#byName.get(`[key=True].${id}`);
    return exact ?? this.columns.find((column) => column.name.toLowerCase() === id.toLowerCase());
  }

  reveal(column) {
    for (const each of this.#above(column)) this.open.add(each.name);
  }

  /** The rows in order, those of a Kafka key first. With `matches`, those that match and their structs. */
  rows(matches) {
    const found = matches && this.columns.filter(matches);
    const kept = found && new Set(found.flatMap((column) => [column, ...this.#above(column)]));
    const rows = [];
    const roots = this.#below.get(undefined) ?? [];
    const ordered = [...roots.filter(isOfKey), ...roots.filter((column) => !isOfKey(column))];
    const waiting = ordered.reverse().map((column) => [column, 0]);
    while (waiting.length) {
      const [column, depth] = waiting.pop();
      if (kept && !kept.has(column)) continue;
      const fields = this.#below.get(column.name) ?? [];
      const isOpen = Boolean(kept) || this.open.has(column.name);
      rows.push({ column, depth, fields: fields.length, isOpen });
      if (isOpen) for (const field of fields.toReversed()) waiting.push([field, depth + 1]);
    }
    return { rows, matching: found?.length };
  }

  *#above(column) {
    while ((column = this.#byName.get(column.parent))) yield column;
  }
}

export const isOfKey = (column) => KEY_MARK.test(column.name);

/** A column's name within its struct. A topic's key or value that is one string has none. */
export function ownName({ name, parent }) {
  if (name === "[key=True]" || name === "[version=2.0]") return "(whole)";
  return parent ? name.slice(parent.length + 1) : name.replace(KEY_MARK, "");
}
