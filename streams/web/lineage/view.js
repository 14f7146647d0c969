// The lineage tab: holds what is shown, and redraws it after each action.

import { go, remember } from "../core/address.js";
import { byKey, h, onceShown, refill } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { legend, messages, pictureControls, viewControls } from "./bars.js";
import { onSecondClick } from "./clicks.js";
import { joinableNodes } from "./column-panel.js";
import { Columns } from "./columns.js";
import { draft, entityOf } from "./draft.js";
import { draw, markSelection } from "./drawing.js";
import { Editor } from "./editor.js";
import { panelContent } from "./panel.js";
import { fetchPicture } from "./picture.js";
import { SIDES, addressOf, membersOf, nodesByMember, readState, rowKey, toggled } from "./state.js";
import { nearestBox, viewport } from "./viewport.js";

export async function lineageTab(entity, params, signal) {
  const view = new LineageView(readState(entity.urn, params), signal);
  await view.fetch(view.state);
  return view.mount();
}

class LineageView {
  editor = new Editor(this);
  selection = null;
  problem = null;
  #viewport = viewport();
  #panel = h("aside", { class: "panel", "aria-label": "Details", tabindex: -1, hidden: true });
  #messages = h("div", { class: "messages" });
  #pictureControls = h("div", { class: "contents" });
  #signal;
  #saved;
  #nodes = new Map();
  #layout;
  #wanted;

  constructor(state, signal) {
    this.state = this.#wanted = state;
    this.#signal = signal;
    this.columns = new Columns(signal);
  }

  mount() {
    const { surface, controls, fit } = this.#viewport;
    this.redraw();
    onceShown(surface, () => fit(this.#layout.box(this.state.urn)));
    const canvas = h("div", { class: "canvas" }, surface, this.#messages, controls, legend());
    const onkeydown = (event) => event.key === "Escape" && this.select(null);
    return [
      h("div", { class: "toolbar" }, viewControls(this), this.#pictureControls),
      h("div", { class: "split", onkeydown }, canvas, this.#panel),
    ];
  }

  /** Returns false if a later request has overtaken this one. */
  async fetch(state) {
    this.#wanted = state;
    const picture = await fetchPicture(state, this.columns, this.#signal);
    if (this.#wanted !== state) return false;
    [this.state, this.#saved, this.problem] = [state, picture, null];
    this.columns.at = state.at;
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
      this.redraw(anchor);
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
  ends = (edge) => ({
    upstream: this.node(entityOf(edge.upstream)).urn,
    downstream: this.node(entityOf(edge.downstream)).urn,
  });

  /** A node's summary names the platforms of the siblings that are drawn as part of it. */
  summary({ urn, siblings }) {
    const { summaries } = this.picture;
    return { ...summaries[urn], sibling_platforms: siblings.map((each) => summaries[each.urn].platform) };
  }

  followedNode = () => this.node(this.state.column_of ?? this.state.urn);

  /** The entity that stays in place through an edit. */
  anchor = () => this.selection?.urn ?? this.state.column_of ?? this.state.urn;

  select(selection) {
    const before = this.selection;
    this.selection = selection;
    this.#showSelection();
    if (selection && !selection.edge) this.reveal(this.anchor());
    if (selection) (this.#panel.querySelector("input, select") ?? this.#panel).focus();
    else if (before?.trail) byKey(this.#messages, "trail")?.focus();
    else if (before) this.#head(before.urn ?? this.state.urn)?.focus();
  }

  /** Gives the focus a place, where a button that had it has gone. */
  refocus() {
    if (document.activeElement !== document.body) return;
    (this.selection ? this.#panel : this.#head(this.anchor()))?.focus({ preventScroll: true });
  }

  press(event, urn) {
    onSecondClick(event, () => this.recentre(urn));
    this.select({ urn });
  }

  recentre(urn) {
    const { up, down, at, separate_siblings } = this.state;
    go(addressOf({ urn, up, down, at, separate_siblings }));
  }

  toggleColumns = (urn) => this.change({ open: toggled(this.#wanted.open, urn) }, urn);

  isFollowing = (node, name) =>
    this.picture.trail !== null &&
    node === this.followedNode() &&
    rowKey(node, name) === rowKey(node, this.state.column);

  follow(node, name) {
    if (this.isFollowing(node, name)) return this.change({ column: null, column_of: null });
    return this.change({ column: name, column_of: node.urn === this.state.urn ? null : node.urn });
  }

  /** While a column edge is being added, the press chooses its other end. */
  async pressColumn(node, name) {
    const { trail, adding } = this.selection ?? {};
    if (!trail || !adding || !joinableNodes(adding, this).includes(node)) return this.follow(node, name);
    await this.columns.load(node).catch((error) => this.#complain(error));
    this.editor.addColumn(adding, node, name);
  }

  /** The first time draws some more neighbours. After that they are chosen from a list. */
  async expand(node, side) {
    const { urn } = node;
    if (node[side].expanded) return this.select({ urn, list: side });
    const name = SIDES[side].expanded;
    await this.change({ [name]: [...this.#wanted[name], urn] }, urn);
    for (const ends of this.picture.edges.map(this.ends)) {
      if (ends[SIDES[side].near] === urn) this.reveal(ends[SIDES[side].far]);
    }
    this.#head(urn)?.focus();
  }

  collapse = (urn, side) =>
    this.change({ [SIDES[side].expanded]: toggled(this.#wanted[SIDES[side].expanded], urn) }, urn);

  async pin(urn) {
    await this.change({ pin: toggled(this.#wanted.pin, urn) }, this.selection.urn);
    this.reveal(urn);
  }

  /** An arrow key moves to the nearest node that way. */
  step(event, urn) {
    const others = this.picture.nodes.map((node) => ({ urn: node.urn, ...this.#box(node.urn) }));
    this.#head(nearestBox(event, this.#box(urn), others)?.urn)?.focus();
  }

  /** Shows a problem over the graph, or none for null. */
  say(problem) {
    this.problem = problem;
    refill(this.#messages, messages(this));
  }

  #complain(error) {
    if (error.name === "AbortError") return;
    if (error.status === undefined) reportError(error);
    this.say(sentence(error.message));
  }

  redraw(anchor) {
    const before = anchor && this.node(anchor) && this.#box(anchor);
    this.picture = this.state.at === null ? draft.applyTo(this.#saved) : this.#saved;
    this.#nodes = nodesByMember(this.picture.nodes);
    this.#layout = draw(this.#viewport.world, this);
    if (before && this.node(anchor)) this.#viewport.follow(before, this.#box(anchor));
    refill(this.#messages, messages(this));
    refill(this.#pictureControls, pictureControls(this));
    // A list keeps its filter and its place while the picture changes.
    if ((this.selection?.list || this.selection?.adding) && anchor)
      markSelection(this.#viewport.world, this.selection);
    else this.#showSelection();
  }

  #showSelection() {
    const content = this.selection && panelContent(this);
    if (!content) this.selection = null;
    this.#panel.hidden = !content;
    refill(this.#panel, content);
    markSelection(this.#viewport.world, this.selection);
  }

  reveal(urn) {
    if (this.node(urn)) this.#viewport.reveal(this.#head(urn).closest(".node"));
  }

  #box = (urn) => this.#layout.box(this.node(urn)?.urn ?? this.state.urn);

  #head = (urn) => byKey(this.#viewport.world, `node ${this.node(urn)?.urn}`);
}
