// The best machine under limits, by the search that the form describes or by that of a design file.

import { change, go } from "../address.js";
import { DESIGNS, SYSTEMS } from "../choices.js";
import { button, group, select, slots, upload } from "../fields.js";
import { store, stored, texts } from "../files.js";
import { html } from "../lit.js";
import {
  counted,
  duration,
  hint,
  notes,
  numbers,
  paragraph,
  picture,
  row,
  section,
  shown,
  table,
  takeAway,
} from "../parts.js";
import { blaming } from "../refusals.js";
import { offered } from "../work.js";
import { RESOURCES, blamingFields, designFile, filledIn, limitsOf, searchFields } from "./search.js";

/**
 * @typedef {import("../address.js").Values} Values
 * @typedef {import("../api.js").Row} Row
 * @typedef {{ fileName?: string, levels: string[] }} Facts
 */

/** @param {import("../files.js").Upload[]} uploads */
const takeStudy = async (uploads) => change({ study: "", file: await store(await texts(uploads, "file")) }, "design");

/** @type {(given: Values, facts: Facts | null) => import("../state.js").Template} */
function form(given, facts) {
  const [levels, value] = [facts?.levels ?? [], given.file ? (facts?.fileName ?? "your file") : given.study];
  const commit = (/** @type {string} */ study) => change({ study, file: "" });
  const origin = group(
    "Search",
    select(
      { name: "study", label: "Start from", value, placeholder: "the fields below", commit, isWide: true },
      DESIGNS.map((name) => [name, `${name} (takes minutes)`]),
    ),
    upload({ name: "file", label: "Or a design file" }, takeStudy),
  );
  return html`${origin}${slots([!value && searchFields(filledIn(given, levels), levels)])}`;
}

/** @param {Row} design */
const amountsOf = (design) => Object.fromEntries(Object.entries(RESOURCES).map(([key, label]) => [label, design[key]]));

async function explore() {
  const question = await offered("question");
  if (question) go("explore", question);
}

/** @param {Row} design All that a search may minimize, so that a slower winner shows why it won. */
function merits({ time_us, cost, energy_j }) {
  const all = [`takes ${duration(time_us)}`, cost && `costs ${shown(cost)}`, energy_j && `uses ${shown(energy_j)} J`];
  return new Intl.ListFormat("en").format(all.filter(Boolean));
}

/** @type {(design: Row, most: Row) => string[]} */
const excesses = (design, most) =>
  Object.keys(most)
    .filter((key) => design[key] > most[key])
    .map((key) => `It needs ${shown(design[key])} where the limit “${RESOURCES[key]}” is ${shown(most[key])}.`);

/**
 * @param {Row} choice The result of `design`.
 * @param {Row} most The limits that the form sets.
 */
function conclusion({ best, runner_up: second, nearest_miss: miss, limits, evaluations }, most) {
  /** @param {Row} it */
  const worth = (it) =>
    it.tenth_more_saves_pct > 0 &&
    `A tenth more on the limit “${RESOURCES[it.limit]}” would save ${shown(it.tenth_more_saves_pct)}% of the time.`;
  const told = best ?? miss;
  const amounts = Object.entries(amountsOf(told)).map(([label, value]) => [label, value !== null && shown(value)]);
  return section(
    best ? `The best design ${merits(best)}, with ${best.design}.` : "✗ No design keeps the limits.",
    paragraph(
      ...(best ? [] : [`The nearest miss is ${miss.design}.`, ...excesses(miss, most)]),
      second && `The runner-up is ${second.design}, which ${merits(second)}.`,
      ...limits.map(worth),
      `The search timed ${counted(evaluations, "design")}.`,
    ),
    numbers({ Time: told.time_us > 0 && `${shown(told.time_us)} µs`, ...Object.fromEntries(amounts) }),
    SYSTEMS.includes(best?.system) && row(button("Explore this design", explore)),
  );
}

/** @param {import("../api.js").Answer<Row>} search */
function front({ result, plots }) {
  /** @param {Row} it */
  const line = (it) => ({ "design": it.design, "time, µs": it.time_us, ...amountsOf(it), "Energy, J": it.energy_j });
  return (
    result.front.length > 0 &&
    section(
      "The front",
      hint("Each choice is drawn at its best. Lower and further left is better."),
      html`<div class="unscaled" role="group" aria-label="Plots" tabindex="0">
        ${plots.map((svg) => picture({ title: "The designs' times against what they take", svg }))}
      </div>`,
      hint("No design that was tried is faster than one of these without needing more."),
      table("the front", result.front.map(line)),
    )
  );
}

/** @param {import("../work.js").Context<Facts>} context */
async function answer({ ask, learn, show, offer, values: given, width }) {
  const [file] = await stored(given, "file");
  const spec = (await ask("show", { system: filledIn(given, []).system })).result;
  const levels = spec.level.map((/** @type {Row} */ it) => it.name);
  learn({ fileName: file?.name, levels });
  const values = filledIn(given, levels);
  const described = file || given.study ? undefined : designFile(values);
  offer({ "design.toml": described?.text });

  const study = file ?? given.study ?? described;
  const search = await ask("design", { study }, { width }).catch(
    described ? blamingFields(described) : blaming(() => (file ? "file" : null)),
  );
  const { best } = search.result;
  const set = Object.entries(best?.set ?? {}).map(
    ([key, it]) => `${key}=${typeof it === "string" ? it : JSON.stringify(it)}`,
  );
  const call = described && { collective: values.collective, size: values.size, algorithm: best?.parts[0].best };
  offer({
    "table.csv": search.csv,
    "plot.svg": search.plots[0],
    "question": best && { system: best.system, set: set.join("\n"), ...call },
  });
  const files = [...(described ? ["design.toml"] : []), "table.csv", ...(search.plots.length > 0 ? ["plot.svg"] : [])];
  show({
    lead: conclusion(search.result, described ? limitsOf(values) : {}),
    front: [notes(search.notes), front(search)],
    again: takeAway([search], files),
  });
}

/** @type {import("../work.js").View<Facts>} */
export const design = {
  name: "design",
  parts: ["front", "again"],
  form,
  answer,
  take: (uploads) => (uploads.length === 1 && uploads[0]?.path.endsWith(".toml") ? takeStudy(uploads) : undefined),
};
