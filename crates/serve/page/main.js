// The frame of the page, around the view that the address names.

import { currentView, follow, go, valuesOf } from "./address.js";
import { design } from "./design/index.js";
import { explore } from "./explore/index.js";
import { button, slots } from "./fields.js";
import { dropped } from "./files.js";
import { guard, html, nothing, render } from "./lit.js";
import { logs } from "./logs.js";
import { row, section } from "./parts.js";
import { fieldNamed, labelOf, refuse } from "./refusals.js";
import { drawWith, state } from "./state.js";
import { training } from "./training.js";
import { answer, cancel } from "./work.js";

/** @type {import("./work.js").View[]} */
const VIEWS = [explore, logs, training, design];
const WIDEST_FIGURE = 1100;

/** @param {string} selector */
const place = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

let view = VIEWS[0] ?? explore;

function start() {
  view = VIEWS.find(({ name }) => name === currentView()) ?? explore;
  void answer(view, Math.min(place("#lead").clientWidth, WIDEST_FIGURE));
}

/** @param {import("./work.js").View} it */
function tab({ name }) {
  const title = name.replace(/^./, (first) => first.toUpperCase());
  return html`<button type="button" aria-current=${name === view.name} @click=${() => go(name)}>${title}</button>`;
}

function status() {
  if (state.stage === "cancelled") return row("Cancelled. What is dimmed is out of date.", button("Run again", start));
  if (state.stage !== "working") return nothing;
  const bar = html`<progress aria-label="Progress" value=${state.progress?.share || nothing}></progress>
    ${state.progress?.activity ?? "working"}`;
  return row(bar, button("Cancel", cancel));
}

function refusal() {
  if (!state.refusal) return false;
  const { key, message } = state.refusal;
  const notice = key
    ? row(
        `See the message at “${labelOf(key)}”.`,
        button("Go there", () => fieldNamed(key)?.focus()),
      )
    : html`<p class="error" role="alert">${message}</p>`;
  return section(state.parts.lead?.isStale === false ? "The answer is not complete." : "There is no answer.", notice);
}

/** @param {string} name */
function part(name) {
  const { content, isStale } = state.parts[name] ?? {};
  const style = isStale && state.stage !== "starting" ? "stale" : nothing;
  return html`<div class=${style}>${slots([typeof content === "function" ? content() : content])}</div>`;
}

function draw() {
  render(VIEWS.map(tab), place("nav"));
  render(status(), place("#status"));
  // Progress must not touch the form, where it would undo a choice in a menu that is still open.
  const form = guard([location.hash, state.draft, state.facts, state.refusal], () =>
    view.form(valuesOf(view.name), state.facts),
  );
  render(form, place("form"));
  render(slots([part("lead"), refusal()]), place("#lead"));
  render(view.parts.map(part), place("#details"));
  place("#answer").ariaBusy = String(state.stage === "starting" || state.stage === "working");
}

/** @param {DragEvent} event What is not for the view that is shown is taken for logs. */
async function drop(event) {
  const { target, dataTransfer } = event;
  const takesOne = target instanceof HTMLInputElement && target.type === "file" && view !== logs;
  if (takesOne || !dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  const uploads = await dropped(dataTransfer);
  await (view.take(uploads) ?? logs.take(uploads));
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => void drop(event).catch(refuse));
place("form").addEventListener("submit", (event) => event.preventDefault());
place("#skip").addEventListener("click", () => place("#lead").focus());
drawWith(draw);
follow(start);
