import { setTitle } from "../core/address.js";
import { forgetToken, keepToken, loadSession, session } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { withCode } from "../parts/states.js";

export function signInView(onSignedIn) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const stay = h("input", { type: "checkbox" });
  const problem = h("p", { class: "problem", role: "alert" });

  async function signIn(event) {
    event.preventDefault();
    try {
      await check(token.value.trim(), stay.checked);
      onSignedIn();
    } catch (error) {
      forgetToken();
      fill(problem, sentence(error.message));
    }
  }

  setTitle("Sign in");
  return h(
    "form",
    { class: "sign-in", onsubmit: signIn },
    h("h1", {}, "Sign in"),
    h(
      "p",
      { class: "muted" },
      withCode("This server needs a token. An administrator makes one with `streams token create`."),
    ),
    h("label", { class: "stacked" }, "Token", token),
    h("label", { class: "field" }, stay, "Stay signed in on this browser"),
    problem,
    h("button", { class: "primary" }, "Sign in"),
  );
}

async function check(token, stay) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token; paste it whole, with nothing around it");
  keepToken(token, stay);
  await loadSession();
  if (!session.may_read) throw new Error("this token lacks the read privilege, which the page needs");
}
