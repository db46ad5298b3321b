// The parts that answers are made of.

import { button, element, row } from "./dom.js";

/**
 * @typedef {import("./api.js").Answer<unknown>} Answer
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./dom.js").Child} Child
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

/** @param {Row} prediction A row of `run`. */
export const interval = ({ time_low_us: low, time_high_us: high }) =>
  low ? `${shown(low)} to ${shown(high)} µs` : "none: not calibrated";

/** @param {string} text Of `run`'s or another command's options. Text that is no number is left for the library to refuse. */
export const numeric = (text) => (text === "" ? null : Number.isFinite(Number(text)) ? Number(text) : text);

/**
 * @param {string} heading
 * @param {...(Child | Child[])} children
 */
export const section = (heading, ...children) => element("section", {}, element("h2", {}, heading), ...children);

/** @param {Record<string, string | false>} figures By their labels. */
export function numbers(figures) {
  const pairs = Object.entries(figures).filter(([, value]) => value);
  return element(
    "dl",
    { className: "numbers" },
    pairs.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))),
  );
}

/** @param {Row[]} rows Whose keys are the headings. */
export function table(rows) {
  const columns = Object.keys(rows[0] ?? {}).filter((key) =>
    rows.some((it) => it[key] !== null && it[key] !== undefined),
  );
  /** @param {string} key */
  const aligned = (key) => ({ className: rows.some((it) => typeof it[key] === "number") ? "number" : "" });
  const styles = columns.map(aligned);
  /** @param {Row} it */
  const cells = (it) =>
    columns.map((key, at) => element("td", styles[at] ?? {}, it[key] instanceof Node ? it[key] : shown(it[key])));
  const head = element(
    "tr",
    {},
    columns.map((key, at) => element("th", { ...styles[at], scope: "col" }, key)),
  );
  const body = element(
    "tbody",
    {},
    rows.map((it) => element("tr", {}, cells(it))),
  );
  return element("div", { className: "table", tabIndex: 0 }, element("table", {}, element("thead", {}, head), body));
}

/** @param {import("./api.js").Figure} figure As an image, in which nothing can run. */
export function picture({ title, svg, size: [width] }) {
  return element(
    "figure",
    {},
    element("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: title, width }),
  );
}

/** @param {{ notes: string[] }[]} answers */
export function notes(...answers) {
  const all = [...new Set(answers.flatMap((answer) => answer.notes))];
  return (
    all.length > 0 &&
    element(
      "ul",
      { className: "notes", ariaLabel: "Notes" },
      all.map((note) => element("li", {}, note)),
    )
  );
}

/**
 * @param {Answer[]} answers
 * @param {Record<string, string | undefined>} files The text of each, by its name.
 */
export function takeAway(answers, files) {
  /** @type {(name: string, text: string) => void} */
  const save = (name, text) => {
    const href = URL.createObjectURL(new Blob([text]));
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  };
  const saves = Object.entries(files).map(
    ([name, text]) => text !== undefined && button(`Download ${name}`, () => save(name, text)),
  );
  /** @type {(label: string, lines: string[]) => Child} */
  const code = (label, lines) => element("pre", { tabIndex: 0, ariaLabel: label, role: "group" }, lines.join("\n"));
  return section(
    "Do it again",
    row(saves),
    code(
      "Command",
      answers.map((answer) => answer.shell),
    ),
    code("Python", ["import collsim", ...answers.map((answer) => answer.python)]),
  );
}
