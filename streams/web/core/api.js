// Requests to /api/web/ and to GraphQL, and the token that goes with them.

import { queryString } from "./address.js";

const TOKEN = "metadata-streams.token";

/** Who is signed in, and what they may do. */
export const session = {};

export class ApiError extends Error {
  /** The status is 0 where the server did not answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const get = async (path, params = {}, signal) =>
  (await send(`web/${path}${queryString(params)}`, { signal })).json();

export async function post(path, body, signal) {
  return (await send(`web/${path}`, { method: "POST", body: JSON.stringify(body), signal })).json();
}

/** Gives the reply's data, and throws its first error. */
export async function graphql(query, variables, signal) {
  const body = JSON.stringify({ query, variables });
  const { data, errors } = await (await send("graphql", { method: "POST", body, signal })).json();
  if (errors) throw new ApiError(errors[0].extensions.code, errors[0].message);
  return data;
}

/** Downloads a file by a request, because a plain link would not carry the token. */
export async function download(path, params, fileName) {
  const url = URL.createObjectURL(await (await send(`web/${path}${queryString(params)}`)).blob());
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export async function loadSession() {
  Object.assign(session, await get("session"));
}

export function keepToken(token, beyondThisTab) {
  forgetToken();
  (beyondThisTab ? localStorage : sessionStorage).setItem(TOKEN, token);
}

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
}

async function send(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" }).catch(
    (error) => {
      throw error.name === "AbortError" ? error : new ApiError(0, "the server did not answer");
    },
  );
  if (response.ok) return response;
  if (response.status === 401 && path !== "web/session") dispatchEvent(new Event("token-refused"));
  const reply = await response.json().catch(() => ({}));
  throw new ApiError(response.status, reply.message ?? `the server answered with status ${response.status}`);
}
