// The columns of nodes, each read once for a time. A node of siblings has those of them all.

import { get } from "../core/api.js";

export class Columns {
  /** The time of the picture, or null for now. */
  at = null;
  #read = new Map();
  #signal;

  constructor(signal) {
    this.#signal = signal;
  }

  async load(node, at = this.at) {
    const asked = question(node, at);
    const key = JSON.stringify(asked);
    if (!this.#read.has(key)) this.#read.set(key, await get("columns", asked, this.#signal));
    return this.#read.get(key).columns;
  }

  /** Undefined until they are loaded. */
  of = (node) => this.#reply(node)?.columns;

  /** Whether the version of that time is gone, so that these are of a later one. */
  areNotKept = (node) => this.#reply(node)?.kept === false;

  #reply = (node) => this.#read.get(JSON.stringify(question(node, this.at)));
}

const question = (node, at) => ({ urn: node.urn, at, apart: !node.siblings.length });
