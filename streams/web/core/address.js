// The address holds all that a view shows, so that it can be shared: #/view?name=value

import { pushEntry } from "./place.js";

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: new URLSearchParams(query) };
}

/** Builds an address. A list gives its name once for each item. Empty values are left out. */
export function queryString(params) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  // These are legal as they are, and leave a URN readable.
  return query && `?${query.replace(/%3A|%2C/g, decodeURIComponent)}`;
}

export const address = (view, params = {}) => `#/${view}${queryString(params)}`;

export const entityAddress = (urn, params = {}) => address("entity", { urn, ...params });

export function go(target) {
  if (location.hash === target) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}

/** Changes the address without showing a view, for one that has already changed itself. */
export function remember(target) {
  if (location.hash !== target) pushEntry(target);
}

export function setTitle(name) {
  document.title = `${name} · Metadata Streams`;
}

/** A whole number that is not negative, whatever the address holds. */
export function numberIn(params, name, fallback = null) {
  return /^\d{1,15}$/.test(params.get(name)) ? Number(params.get(name)) : fallback;
}
