// The parts that answers are made of.

import { button, slots } from "./fields.js";
import { html, nothing } from "./lit.js";
import { inFormsTerms } from "./refusals.js";
import { offered } from "./work.js";

/**
 * @typedef {import("./api.js").Answer<unknown>} Answer
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./state.js").Child} Child
 */

const DIGITS = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

/** @param {unknown} value */
export function shown(value) {
  if (typeof value === "number") return DIGITS.format(value);
  return typeof value === "boolean" ? (value ? "yes" : "no") : String(value ?? "–");
}

/** @type {(value: number, step: number, units: string[]) => string} */
function inLargestUnit(value, step, units) {
  const power = units.findLastIndex((_, at) => at === 0 || value >= step ** at);
  return `${shown(value / step ** power)} ${units[power]}`;
}

/** @param {number} us */
export const duration = (us) => inLargestUnit(us, 1000, ["µs", "ms", "s"]);

/** @param {number} count */
export const bytes = (count) => inLargestUnit(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${shown(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} heading
 * @param {...(Child | Child[])} children
 */
export const section = (heading, ...children) =>
  html`<section>
    <h2>${heading}</h2>
    ${slots(children)}
  </section>`;

/** @param {...Child} sentences */
export const paragraph = (...sentences) => html`<p>${sentences.filter(Boolean).join(" ")}</p>`;

/** @param {string} text */
export const hint = (text) => html`<p class="hint wide">${text}</p>`;

/** @param {...(Child | Child[])} children */
export const row = (...children) => html`<div class="row wide">${slots(children)}</div>`;

/** @param {Record<string, string | false | undefined>} figures By their labels. */
export function numbers(figures) {
  const pairs = Object.entries(figures).filter(([, value]) => value);
  return html`<dl class="numbers">
    ${pairs.map(
      ([label, value]) =>
        html`<div>
          <dt>${label}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;
}

/** @param {Row} prediction A row of `run`. */
export const timesOf = ({ fidelity, time_us, time_low_us: low, time_high_us: high, busbw_gb_s, tokens }) => ({
  [fidelity === "estimated" ? "Time, estimated" : "Time"]: `${shown(time_us)} µs`,
  "90% interval": low ? `${shown(low)} to ${shown(high)} µs` : "not calibrated",
  "Bus bandwidth": !tokens && `${shown(busbw_gb_s)} GB/s`,
});

/** @param {Row} prediction A row of `run`. */
export const callOf = ({ collective, size_bytes, tokens }) =>
  `${collective} of ${tokens ? `${counted(tokens, "token")} a rank` : bytes(size_bytes)}`;

/** @param {Row} prediction A row of `run`. */
export const headline = (prediction) =>
  `One ${callOf(prediction)} takes ${duration(prediction.time_us)} on ${counted(prediction.ranks, "rank")}.`;

/**
 * @param {string} label
 * @param {Row[]} rows Whose keys are the headings. A cell that is an object is a template.
 */
export function table(label, rows) {
  const columns = Object.keys(rows[0] ?? {}).filter((key) => rows.some((it) => (it[key] ?? null) !== null));
  const styles = columns.map((key) => (rows.some((it) => typeof it[key] === "number") ? "number" : nothing));
  /** @param {Row} it */
  const cells = (it) =>
    columns.map(
      (key, at) => html`<td class=${styles[at]}>${it[key] instanceof Object ? it[key] : shown(it[key])}</td>`,
    );
  const headings = columns.map((key, at) => html`<th class=${styles[at]} scope="col">${key}</th>`);
  return (
    rows.length > 0 &&
    html`<div class="table" role="group" aria-label="Table of ${label}" tabindex="0">
      <table>
        <thead>
          <tr>
            ${headings}
          </tr>
        </thead>
        <tbody>
          ${rows.map(
            (it) =>
              html`<tr>
                ${cells(it)}
              </tr>`,
          )}
        </tbody>
      </table>
    </div>`
  );
}

/**
 * As an image, in which nothing can run.
 * @param {{ title: string, svg: string, size?: [number, number] }} figure
 * @param {Child} [overlay]
 */
export const picture = ({ title, svg, size }, overlay) =>
  html`<figure>
    <img
      src="data:image/svg+xml,${encodeURIComponent(svg)}"
      alt=${title}
      width=${size?.[0] ?? nothing}
      height=${size?.[1] ?? nothing}
    />${overlay}
  </figure>`;

/** @param {...string[]} lists */
export function notes(...lists) {
  const all = [...new Set(lists.flat())].map((note) => html`<li>${inFormsTerms(note)}</li>`);
  return (
    all.length > 0 &&
    html`<ul class="notes" aria-label="Notes">
      ${all}
    </ul>`
  );
}

/** @param {string} name Of a file that the answer offers. It is that of the question on the screen, even if it has to wait. */
async function download(name) {
  const text = await offered(name);
  if (text === undefined) return;
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Answer[]} answers
 * @param {string[]} files The names of those that the answer offers.
 */
export function takeAway(answers, files) {
  /** @type {(label: string, lines: string[]) => Child} */
  const code = (label, lines) => html`<pre tabindex="0" role="group" aria-label=${label}>${lines.join("\n")}</pre>`;
  const [shell, python] = [answers.map((it) => it.shell), answers.map((it) => it.python)];
  return section(
    "Do it again",
    row(files.map((name) => button(`Download ${name}`, () => download(name)))),
    code("Command", shell),
    code("Python", ["import collsim", ...python]),
  );
}
