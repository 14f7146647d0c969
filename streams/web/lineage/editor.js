// Adds and removes edges in the draft, and saves those of its edits that the picture shows.

import { columnName, counted, sentence } from "../core/words.js";
import { dismissNotice, notify } from "../parts/states.js";
import { draft, isOfColumns, send } from "./draft.js";
import { SIDES, addressOf, rowKey } from "./state.js";

const UNKNOWN = "It is not known whether the edits were saved. Saving them again does no harm.";

const isRefusal = (error) => error.status >= 400 && error.status < 500;

export class Editor {
  isSaving = false;
  #view;

  constructor(view) {
    this.#view = view;
  }

  add(summary, side, other) {
    const view = this.#view;
    view.select({ urn: summary.urn });
    if (summary.urn === other.urn) return notify("An entity cannot be joined to itself.");
    if (view.node(other.urn) === view.node(summary.urn))
      return notify(`${other.name} is a sibling in this node. Show siblings apart to join them.`);
    for (const each of [summary, other]) draft.introduce(each);
    this.#join(summary.urn, side, other.urn, other.name);
    view.reveal(other.urn);
  }

  /** Joins the followed column to a column of another node. */
  addColumn(side, other, name) {
    const view = this.#view;
    const own = view.followedNode();
    view.select({ trail: true });
    this.#join(this.#end(own, view.state.column, other), side, this.#end(other, name, own), columnName(name));
    view.reveal(other.urn);
  }

  remove = (edge) => this.#edit(() => draft.put(edge, "remove", addressOf(this.#view.state)));

  undo = (edge) => this.#edit(() => draft.drop([edge]));

  discard = (edits) => this.#edit(() => draft.drop(edits));

  async save() {
    const view = this.#view;
    const { edits } = view.picture;
    this.isSaving = true;
    dismissNotice();
    view.say(null);
    const { outcome, problem } = await saved(edits);
    this.isSaving = false;
    if (problem) return view.say(problem);
    draft.drop(edits);
    await view.change({}, view.anchor());
    view.refocus();
    const delay = outcome.in_graph ? "" : " The graph will show it once the pipeline has caught up.";
    notify(`Saved: ${counted(outcome.changed, "edge")} changed.${delay}`);
  }

  #join(own, side, other, name) {
    const { near, far, word } = SIDES[side];
    const edge = { [near]: own, [far]: other };
    const existing = this.#view.picture.edges.find(
      (each) => isOfColumns(each) === isOfColumns(edge) && this.#place(each) === this.#place(edge),
    );
    if (existing?.change === "remove") this.undo(existing);
    else if (existing) notify(`${name} is already ${word}.`);
    else this.#edit(() => draft.put(edge, "add", addressOf(this.#view.state)));
  }

  /** Edges of different siblings can be drawn in the same place. */
  #place(edge) {
    const place = (end) => {
      const [urn, column = ""] = [end].flat();
      const node = this.#view.node(urn);
      return node ? [node.urn, rowKey(node, column)] : urn;
    };
    return JSON.stringify([edge.upstream, edge.downstream].map(place));
  }

  /** Of the siblings that have the column, takes one that has an edge with the other node. */
  #end(node, name, other) {
    const { columns, picture } = this.#view;
    const column = columns.of(node)?.find((each) => rowKey(node, each.name) === rowKey(node, name));
    const ends = Object.entries(column?.stored_on ?? {});
    const joins = (urn, a, b) => a === urn && this.#view.node(b) === other;
    const isJoined = ([urn]) =>
      picture.edges.some(({ upstream: a, downstream: b }) => joins(urn, a, b) || joins(urn, b, a));
    return ends.find(isJoined) ?? ends[0] ?? [node.urn, name];
  }

  #edit(action) {
    action();
    this.#view.problem = null;
    this.#view.redraw(this.#view.anchor());
    this.#view.refocus();
  }
}

/** Only a refusal shows that nothing was saved. Any other failure is tried again, which is safe. */
async function saved(edits) {
  try {
    return { outcome: await send(edits) };
  } catch (error) {
    if (isRefusal(error)) return { problem: `Nothing was saved. ${sentence(error.message)}` };
  }
  try {
    return { outcome: { ...(await send(edits)), changed: edits.length } };
  } catch (error) {
    return { problem: `${sentence(error.message)} ${UNKNOWN}` };
  }
}
