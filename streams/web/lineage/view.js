// The lineage tab: holds what is shown, and redraws it after each action.

import { go, remember } from "../core/address.js";
import { get, post } from "../core/api.js";
import { byKey, fill, h, refill } from "../core/dom.js";
import { counted, sentence } from "../core/words.js";
import { notify } from "../parts/states.js";
import { editControls, legend, messages, viewControls } from "./bars.js";
import { draft, keyOf } from "./draft.js";
import { draw, markSelection } from "./drawing.js";
import { panelContent } from "./panel.js";
import { SIDES, addressOf, membersOf, nodesByMember, readState, toggled } from "./state.js";
import { viewport } from "./viewport.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export async function lineageTab(entity, params, signal) {
  const view = new LineageView(readState(entity.urn, params), signal);
  view.columns.set(entity.urn, entity.columns);
  await view.fetch(view.state);
  return view.mount();
}

class LineageView {
  columns = new Map();
  selection = null;
  problem = null;
  #viewport = viewport();
  #panel = h("aside", { class: "panel", "aria-label": "Details", tabindex: -1, hidden: true });
  #messages = h("div", { class: "messages" });
  #editControls = h("div", { class: "toolbar last" });
  #signal;
  #saved;
  #nodes = new Map();
  #layout;
  #wanted;

  constructor(state, signal) {
    this.state = this.#wanted = state;
    this.#signal = signal;
  }

  mount() {
    const { surface, controls, fit } = this.#viewport;
    this.#redraw();
    // It has no size until it is on the page.
    const sized = new ResizeObserver(() => {
      if (!surface.clientWidth) return;
      fit(this.#layout.box(this.state.urn));
      sized.disconnect();
    });
    sized.observe(surface);
    const canvas = h("div", { class: "canvas" }, surface, this.#messages, controls, legend());
    const onkeydown = (event) => event.key === "Escape" && this.select(null);
    return [
      h("div", { class: "toolbar" }, viewControls(this), this.#editControls),
      h("div", { class: "split", onkeydown }, canvas, this.#panel),
    ];
  }

  /** Returns false if a later request has overtaken this one. */
  async fetch(state) {
    this.#wanted = state;
    const picture = await post("lineage", state, this.#signal);
    const unknown = state.open.filter(
      (urn) => !this.columns.has(urn) && picture.nodes.some((node) => node.urn === urn),
    );
    await Promise.all(
      unknown.map(async (urn) => this.columns.set(urn, (await get("entity", { urn }, this.#signal)).columns)),
    );
    if (this.#wanted !== state) return false;
    [this.state, this.#saved, this.problem] = [state, picture, null];
    return true;
  }

  /** With an anchor, that node stays where it is on the screen. Otherwise the picture is fitted again. */
  async change(changes, anchor) {
    const { surface, fit } = this.#viewport;
    surface.setAttribute("aria-busy", "true");
    try {
      if (!(await this.fetch({ ...this.#wanted, ...changes }))) return;
      this.#signal.throwIfAborted();
      remember(addressOf(this.state));
      this.#redraw(anchor);
      if (!anchor) fit(this.#box(this.state.column_of ?? this.state.urn));
    } catch (error) {
      this.#wanted = this.state;
      this.#complain(error);
    }
    surface.removeAttribute("aria-busy");
  }

  /** The node that is this entity, or that has it among its siblings. */
  node = (urn) => this.#nodes.get(urn);

  member = (urn) => membersOf(this.node(urn)).find((each) => each.urn === urn);

  /** The URNs of the nodes that an edge joins. */
  ends = (edge) => ({ upstream: this.node(edge.upstream).urn, downstream: this.node(edge.downstream).urn });

  select(selection) {
    const before = this.selection?.urn;
    this.selection = selection;
    this.#showSelection();
    if (selection?.urn) this.#reveal(selection.urn);
    if (selection) (this.#panel.querySelector("input") ?? this.#panel).focus();
    else if (before) this.#head(before)?.focus();
  }

  recentre(urn) {
    const { up, down, at, separate_siblings } = this.state;
    go(addressOf({ urn, up, down, at, separate_siblings }));
  }

  toggleColumns = (urn) => this.change({ open: toggled(this.#wanted.open, urn) }, urn);

  isFollowing = (urn, name) => this.state.column === name && (this.state.column_of ?? this.state.urn) === urn;

  follow(urn, name) {
    if (this.isFollowing(urn, name)) return this.change({ column: null, column_of: null });
    return this.change({ column: name, column_of: urn === this.state.urn ? null : urn });
  }

  /** The first time draws some more neighbours. After that they are chosen from a list. */
  async expand(node, side) {
    const { urn } = node;
    if (node[side].expanded) return this.select({ urn, list: side });
    const name = SIDES[side].expanded;
    await this.change({ [name]: [...this.#wanted[name], urn] }, urn);
    for (const ends of this.picture.edges.map(this.ends)) {
      if (ends[SIDES[side].near] === urn) this.#reveal(ends[SIDES[side].far]);
    }
    this.#head(urn)?.focus();
  }

  collapse = (urn, side) =>
    this.change({ [SIDES[side].expanded]: toggled(this.#wanted[SIDES[side].expanded], urn) }, urn);

  async pin(urn) {
    await this.change({ pin: toggled(this.#wanted.pin, urn) }, this.selection.urn);
    this.#reveal(urn);
  }

  /** An arrow key moves to the nearest node that way. */
  step(event, urn) {
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const [[dx, dy], from] = [ARROWS[event.key], this.#layout.box(urn)];
    const offsets = this.picture.nodes.map((node) => ({
      urn: node.urn,
      x: this.#layout.box(node.urn).x - from.x,
      y: this.#layout.box(node.urn).y - from.y,
    }));
    const ahead = offsets.filter(({ x, y }) => x * dx + y * dy > 1);
    const distance = ({ x, y }) => Math.abs(x) * 10 + Math.abs(y);
    this.#head(ahead.toSorted((a, b) => distance(a) - distance(b))[0]?.urn)?.focus();
  }

  add(summary, side, other) {
    const [upstream, downstream] = side === "up" ? [other, summary] : [summary, other];
    const key = keyOf({ upstream: upstream.urn, downstream: downstream.urn });
    const existing = this.picture.edges.find((edge) => keyOf(edge) === key);
    this.select({ urn: summary.urn });
    if (summary.urn === other.urn) notify("An entity cannot be joined to itself.");
    else if (this.node(other.urn) === this.node(summary.urn))
      notify(`${other.name} is a sibling in this node. Show siblings apart to join them.`);
    else if (existing?.change === "remove") this.undo(existing);
    else if (existing) notify(`${other.name} is already ${SIDES[side].word}.`);
    else this.#edit(() => draft.add(upstream, downstream));
    this.#reveal(other.urn);
  }

  remove = (edge) => this.#edit(() => draft.remove(edge));

  undo = (edge) => this.#edit(() => draft.undo(edge));

  cancel = () => this.#edit(draft.cancel);

  save = async () => {
    byKey(this.#messages, "save").disabled = true;
    try {
      const { changed, in_graph } = await draft.save();
      await this.change({}, this.selection?.urn ?? this.state.urn);
      const delay = in_graph ? "" : " The graph will show it once the pipeline has caught up.";
      notify(`Saved: ${counted(changed, "edge")} changed.${delay}`);
    } catch (error) {
      this.#complain(error, "Nothing was saved. ");
    }
  };

  #edit(action) {
    action();
    this.problem = null;
    this.#redraw(this.selection?.urn ?? this.state.urn);
  }

  #complain(error, opening = "") {
    if (error.name === "AbortError") return;
    if (error.status === undefined) reportError(error);
    this.problem = opening + sentence(error.message);
    refill(this.#messages, messages(this));
  }

  #redraw(anchor) {
    const before = anchor && this.node(anchor) && this.#box(anchor);
    this.picture = this.state.at === null ? draft.applyTo(this.#saved) : this.#saved;
    this.#nodes = nodesByMember(this.picture.nodes);
    this.#layout = draw(this.#viewport.world, this);
    if (before && this.node(anchor)) this.#viewport.follow(before, this.#box(anchor));
    refill(this.#messages, messages(this));
    fill(this.#editControls, editControls(this));
    // A list keeps its filter and its place while the picture changes.
    if (this.selection?.list && anchor) markSelection(this.#viewport.world, this.selection);
    else this.#showSelection();
  }

  #showSelection() {
    const content = this.selection && panelContent(this);
    if (!content) this.selection = null;
    this.#panel.hidden = !content;
    refill(this.#panel, content);
    markSelection(this.#viewport.world, this.selection);
  }

  #reveal(urn) {
    if (this.node(urn)) this.#viewport.reveal(this.#head(urn).closest(".node"));
  }

  #box = (urn) => this.#layout.box(this.node(urn)?.urn ?? this.state.urn);

  #head = (urn) => byKey(this.#viewport.world, `node ${this.node(urn)?.urn}`);
}
