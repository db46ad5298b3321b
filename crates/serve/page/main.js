// Draws the view that the address names, again whenever that changes.

import { call } from "./api.js";
import { button, forgive, refill, refuse } from "./dom.js";
import { explore } from "./explore.js";
import { logs } from "./logs.js";
import { current, go } from "./state.js";
import { training } from "./training.js";

const VIEWS = new Map([
  ["explore", explore],
  ["logs", logs],
  ["training", training],
]);
/** Quicker work shows no progress. */
const PATIENCE_MS = 250;

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const [form, answer, status, bar] = [part("form"), part("#answer"), part("#status"), part("progress")];

let running = new AbortController();
let drawn = "";

/**
 * @param {string} text
 * @param {"Cancel" | "Run again"} action
 */
function say(text, action) {
  [status.hidden, bar.hidden] = [false, action !== "Cancel"];
  part("#status span").textContent = text;
  Object.assign(part("#status button"), { textContent: action, onclick: action === "Cancel" ? cancel : draw });
}

function cancel() {
  running.abort();
  answer.ariaBusy = "false";
  say("Cancelled. What is dimmed is out of date.", "Run again");
}

/** @param {string} shown */
function tabs(shown) {
  return [...VIEWS.keys()].map((name) => {
    const tab = button(name.charAt(0).toUpperCase() + name.slice(1), () => go(name, current().values[name] ?? {}));
    return Object.assign(tab, { ariaCurrent: String(name === shown) });
  });
}

async function draw() {
  running.abort();
  const [{ signal }, { view, values, changed }] = [(running = new AbortController()), current()];
  if (view !== drawn) [form, answer].forEach((it) => it.replaceChildren());
  [drawn, answer.ariaBusy, status.hidden] = [view, "true", true];
  refill(part("nav"), tabs(view));
  forgive();
  bar.removeAttribute("value");
  const slow = setTimeout(
    () => !signal.aborted && (answer.classList.toggle("stale", !isAnswered), say("Working", "Cancel")),
    PATIENCE_MS,
  );
  /** @type {import("./api.js").Progress} */
  const progress = (activity, share) => {
    if (status.hidden || signal.aborted) return;
    bar.setAttribute("value", String(share));
    if (part("#status span").textContent !== activity) say(activity, "Cancel");
  };
  let isAnswered = false;
  try {
    await (VIEWS.get(view) ?? explore)({
      values: values[view] ?? {},
      width: Math.min(answer.clientWidth, 1100),
      ask: (command, options, width) => call({ command, options, width }, signal, progress),
      form: (...fields) => (signal.throwIfAborted(), refill(form, fields.flat())),
      answer(...sections) {
        signal.throwIfAborted();
        isAnswered = true;
        answer.classList.remove("stale");
        refill(answer, sections.flat());
      },
    });
  } catch (error) {
    if (!signal.aborted) refuse(/** @type {Error} */ (error), changed);
    if (!signal.aborted && !isAnswered) answer.classList.add("stale");
  }
  clearTimeout(slow);
  if (!signal.aborted) [status.hidden, answer.ariaBusy] = [true, "false"];
}

form.addEventListener("submit", (event) => event.preventDefault());
part("#skip").addEventListener("click", () => answer.focus());
addEventListener("hashchange", draw);
void draw();
