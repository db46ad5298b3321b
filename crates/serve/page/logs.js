// Logs, their verdict, the system that fits them, and what that predicts.

import { change, go, valuesOf } from "./address.js";
import { LARGEST_MIB } from "./api.js";
import { MEASURED_SYSTEMS, SIZED_COLLECTIVES } from "./choices.js";
import { button, fieldsOf, group, input, removables, select, textArea, upload } from "./fields.js";
import { store, stored, texts } from "./files.js";
import { html } from "./lit.js";
import {
  counted,
  headline,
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
  timesOf,
} from "./parts.js";
import { blaming, fieldNamed, inFormsTerms, refuse } from "./refusals.js";
import { count, oneSize, read } from "./typed.js";
import { offered } from "./work.js";

/**
 * @typedef {import("./address.js").Values} Values
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./api.js").Text} Text
 * @typedef {import("./work.js").Context<string[]>} Context The form is told the names of the files.
 */

const USUAL = { scale: "64", size: "1GiB" };
const SIGNS = new Map([
  ["healthy", "✓"],
  ["unhealthy", "✗"],
  ["cannot_judge", "?"],
]);
const MOST_ALIKE = 5;

let amended = Promise.resolve();

/** @param {(files: Text[]) => Text[]} edit Waits for earlier ones, so that none of two quick drops is lost. */
function amend(edit) {
  const apply = async () => {
    const files = edit(await stored(valuesOf("logs"), "files").catch(() => []));
    change({ files: files.length > 0 ? await store(files) : "" }, "logs");
  };
  return (amended = amended.then(apply).catch(refuse));
}

/** @type {(files: Text[], added: Text[]) => Text[]} Logs of one name are all kept: any may be the sick one. */
function joined(files, added) {
  const kept = new Map(files.map(({ name, text }) => [name, text]));
  for (const { name, text } of added) {
    let own = name;
    for (let copy = 2; (kept.get(own) ?? text) !== text; copy++) own = `${name} (${copy})`;
    kept.set(own, text);
  }
  return [...kept].map(([name, text]) => ({ name, text }));
}

/** @param {import("./files.js").Upload[]} uploads */
async function take(uploads) {
  const added = await texts(uploads, "files");
  await amend((files) => joined(files, added));
}

/** @type {(values: Values, names: string[] | null) => import("./state.js").Template} */
function form(values, names) {
  const [field, listed] = [fieldsOf({ ...USUAL, ...values }), names ?? []];
  const paste = (/** @type {string} */ text) =>
    text && amend((all) => joined(all, [{ name: "pasted.log", text: `${text}\n` }]));
  const remove = (/** @type {number} */ at) => amend((all) => all.filter(({ name }) => name !== listed[at]));
  const removeAll = () => {
    change({ files: "" });
    // The button goes with the files.
    fieldNamed("files")?.focus();
  };
  const asLogged = { placeholder: "as logged" };
  return html`${group(
    "Logs",
    upload({ name: "files", label: `Choose or drop files, up to ${LARGEST_MIB} MiB`, takes: "files" }, take),
    upload({ name: "folder", label: "Or a folder", takes: "folder" }, take),
    textArea({ name: "paste", label: "Or paste one, and press Tab", commit: paste }),
    removables({ name: "given", label: "Files given", verb: "Remove" }, listed, remove),
    listed.length > 0 && row(button("Remove all", removeAll)),
  )}${group(
    "Predict",
    select(field("predicted", "Collective", { ...asLogged, isWide: true }), SIZED_COLLECTIVES),
    input(field("scale", "Nodes to predict")),
    input(field("size", "Size")),
  )}${group(
    "What the logs may not show",
    select(
      field("system", "The system that they should match", { placeholder: "any with their GPU", isWide: true }),
      MEASURED_SYSTEMS,
    ),
    input(field("gpu", "GPU", asLogged)),
    select(field("collective", "What they timed", asLogged), SIZED_COLLECTIVES),
    input(field("nodes", "Nodes", asLogged)),
    input(field("ranks", "Ranks", asLogged)),
  )}`;
}

/** @type {(health: Row, files: Text[]) => import("./state.js").Child} */
function verdict({ verdict, summary, findings }, files) {
  /** @param {string} severity */
  const tally = (severity) =>
    counted(findings.filter((/** @type {Row} */ it) => it.severity === severity).length, severity);
  return section(
    `${SIGNS.get(verdict)} ${summary}`,
    paragraph(
      `collsim was given ${counted(files.length, "file")}, and found ${tally("problem")} and ${tally("warning")}.`,
    ),
  );
}

/** @param {import("./api.js").Answer<Row>} health */
function evidence({ result: { findings, hosts }, notes: remarks }) {
  /** @param {Row} it */
  const finding = ({ severity, file, message, next }) =>
    html`<li>
      <b>${severity}</b> in ${file}: ${inFormsTerms(message)}. <i>${next ? `Next: ${inFormsTerms(next)}.` : ""}</i>
    </li>`;
  /** @param {Row} it */
  const host = (it) => ({ "host": it.host, "verdict": it.verdict, "runs": it.runs, "% of the fleet": it.speed_pct });
  /** @type {Map<string, Row[]>} */
  const kinds = Map.groupBy(findings, (/** @type {Row} */ it) => it.severity + it.kind);
  const told = [...kinds.values()].flatMap((alike) => alike.slice(0, alike[0]?.severity === "note" ? 1 : MOST_ALIKE));
  const isFleet = hosts.some((/** @type {Row} */ it) => it.speed_pct !== null);
  return [
    html`<ul>
      ${told.map(finding)}
    </ul>`,
    findings.length > told.length && hint(`findings.csv has ${findings.length - told.length} more like these.`),
    isFleet && hint(`Of ${counted(hosts.length, "host")}, the worst come first.`),
    isFleet && table("hosts", hosts.map(host)),
    notes(remarks),
  ];
}

async function explore() {
  const question = await offered("question");
  if (question) go("explore", { ...question.call, file: await store([question.system]) });
}

/**
 * @param {Context} context
 * @param {Row} data The options that give the timed logs.
 */
async function predict({ ask, show, offer, values: given, width }, data) {
  /** @type {Values} */
  const values = { ...USUAL, ...given };
  const fit = await ask("calibrate", data);
  const fitted = { name: "fitted.toml", text: fit.result.system };
  const compared = await ask("validate", { ...data, gpu: null, system: fitted }, { width });
  offer({ "fitted.toml": fitted.text, "table.csv": compared.csv, "plot.svg": compared.figures.at(-1)?.svg });
  const unseen = fit.result.held_out?.mean_abs_error_pct;
  show({
    fit: section(
      "How well the fitted system matches the logs",
      numbers({
        "Mean error on rows held out": typeof unseen === "number" ? `${shown(unseen)}%` : "too few rows",
        "Mean error on rows it saw": `${shown(compared.result.summary.mean_abs_error_pct)}%`,
      }),
      compared.figures.slice(1).map((figure) => picture(figure)),
      notes(fit.notes, fit.result.choices, fit.result.doubts),
    ),
  });

  const machine = { system: fitted, nodes: read(values, "scale", count) };
  const call = {
    collective: values.predicted ?? compared.result.rows[0].collective,
    size: read(values, "size", oneSize),
  };
  const [predicted, grown] = await Promise.all([ask("run", { ...machine, ...call }), ask("show", machine)]).catch(
    blaming(({ key }) => (key === "nodes" ? "scale" : key === "collective" ? "predicted" : key)),
  );
  const system = { name: `fitted-${machine.nodes}-nodes.toml`, text: grown.text };
  offer({ question: { system, call: { ...call, sizes: "1MiB..1GiB" } } });
  show({
    prediction: section(
      headline(predicted.result[0]),
      paragraph(`That is a prediction for ${counted(Number(machine.nodes), "node")}, by a system fitted to the logs.`),
      numbers(timesOf(predicted.result[0])),
      notes(predicted.notes),
      row(button("Explore this system", explore)),
    ),
  });
  return [fit, compared, predicted];
}

/** @param {Context} context */
async function answer(context) {
  const { ask, learn, show, offer, values } = context;
  const files = await stored(values, "files");
  learn(files.map(({ name }) => name));
  if (files.length === 0) {
    const invitation = paragraph(
      "Drop logs of nccl-tests, rccl-tests or OSU anywhere on this page, or a folder of them.",
      "They go no further than the machine that runs collsim.",
    );
    return show({ lead: section("Is the cluster healthy, and what will more nodes do?", invitation) });
  }

  const { system, gpu, collective } = values;
  const hints = { system, gpu, collective, nodes: read(values, "nodes", count), ranks: read(values, "ranks", count) };
  const health = await ask("check", { files, ...hints });
  offer({ "findings.csv": health.csv });
  show({ lead: verdict(health.result, files), evidence: evidence(health) });

  /** @type {Row[]} */
  const findings = health.result.findings;
  const timed = files.filter(({ name }) => findings.some((it) => it.file === name && it.size_bytes));
  const verdictAlone = () => show({ again: takeAway([health], ["findings.csv"]) });
  if (timed.length === 0) return verdictAlone();
  const steps = await predict(context, { files: timed, ...hints }).catch((error) => {
    verdictAlone();
    throw error;
  });
  show({ again: takeAway([health, ...steps], ["fitted.toml", "findings.csv", "table.csv", "plot.svg"]) });
}

/** @type {import("./work.js").View<string[]>} */
export const logs = { name: "logs", parts: ["evidence", "prediction", "fit", "again"], form, answer, take };
