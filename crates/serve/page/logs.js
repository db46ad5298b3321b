// Logs, their verdict, the system that fits them, and what that predicts.

import { button, element, group, hint, input, labelled, refuse, row, select, upload } from "./dom.js";
import { LARGEST_MIB } from "./api.js";
import { interval, notes, numbers, numeric, picture, section, shown, table, takeAway } from "./parts.js";
import { change, current, go, store, stored, texts } from "./state.js";
import { COLLECTIVES, names } from "./view.js";

/** @typedef {import("./api.js").Row} Row */

const SIGNS = new Map([
  ["healthy", "✓"],
  ["unhealthy", "✗"],
  ["cannot_judge", "?"],
]);
const MOST_ALIKE = 5;

/** @param {string} key What further files are stored under. Logs of one name are all kept: any may be the sick one. */
async function add(key) {
  const [files, added] = [await stored(current().values.logs?.files).catch(() => []), await stored(key)];
  const kept = new Map(files.map(({ name, text }) => [name, text]));
  for (const { name, text } of added) {
    let own = name;
    for (let copy = 2; (kept.get(own) ?? text) !== text; copy++) own = `${name} (${copy})`;
    kept.set(own, text);
  }
  change({ files: await store([...kept].map(([name, text]) => ({ name, text }))) });
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const files = [...(event.dataTransfer?.files ?? [])];
  if (files.length === 0 || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  go("logs", current().values.logs ?? {});
  texts(files, "files").then(store).then(add).catch(refuse);
});

/** @param {import("./api.js").Text[]} files */
function fileFields(files) {
  const pasted = element("textarea", { name: "paste", rows: 4, spellcheck: false });
  const paste = async () =>
    pasted.value.trim() && add(await store([{ name: `pasted-${files.length + 1}.log`, text: pasted.value }]));
  pasted.onchange = () => void paste();
  const listed =
    files
      .slice(0, 6)
      .map(({ name }) => name)
      .join(", ") + (files.length > 6 ? ` and ${files.length - 6} more` : "");
  return group(
    "Logs",
    labelled(`Choose or drop files, up to ${LARGEST_MIB} MiB`, upload("files", add, true), true),
    labelled("Or paste one, and press Tab", pasted, true),
    files.length > 0 && [hint(listed), button("Remove all", () => change({ files: "" }))],
  );
}

/** @param {Row} health */
function verdict({ verdict, summary, findings, hosts }) {
  /** @param {Row} it */
  const finding = (it) =>
    element(
      "li",
      {},
      element("b", {}, it.severity),
      ` in ${it.file}: ${it.message}.`,
      it.next && element("i", {}, ` Next: ${it.next}.`),
    );
  /** @param {Row} it */
  const host = (it) => ({ "host": it.host, "verdict": it.verdict, "runs": it.runs, "% of the fleet": it.speed_pct });
  /** @type {Map<string, Row[]>} */
  const kinds = Map.groupBy(findings, (/** @type {Row} */ it) => it.severity + it.kind);
  const told = [...kinds.values()].flatMap((alike) => alike.slice(0, alike[0]?.severity === "note" ? 1 : MOST_ALIKE));
  return section(
    `${SIGNS.get(verdict)} ${summary}`,
    element("ul", {}, told.map(finding)),
    findings.length > told.length && hint(`findings.csv has ${findings.length - told.length} more like these.`),
    hosts.some((/** @type {Row} */ it) => it.speed_pct !== null) && table(hosts.map(host)),
  );
}

/** @type {import("./view.js").View} */
export async function logs(context) {
  const { ask, width, values } = context;
  const { system, gpu, collective, nodes = "", ranks = "", scale = "64", size = "1GiB" } = values;
  /** @type {(files: import("./api.js").Text[], systems: string[]) => void} */
  const form = (files, systems) =>
    context.form(
      fileFields(files),
      group(
        "What the logs may not show",
        labelled(
          "The system that they should match",
          select("system", system, [["", "any with their GPU"], ...systems]),
          true,
        ),
        labelled("GPU", input("gpu", gpu, "h100")),
        labelled("Collective", select("collective", collective, [["", "as logged"], ...COLLECTIVES])),
        [labelled("Nodes", input("nodes", nodes)), labelled("Ranks", input("ranks", ranks))],
      ),
      group("Predict", labelled("Nodes to predict", input("scale", scale)), labelled("Size", input("size", size))),
    );
  const systems = await names(context, "systems");
  const files = await stored(values.files).catch((error) => (form([], systems), Promise.reject(error)));
  form(files, systems);
  if (files.length === 0) {
    const intro =
      "Drop nccl-tests, rccl-tests or OSU logs anywhere on this page. They go no further than the machine that runs collsim.";
    return context.answer(section("Is the cluster healthy, and what will more nodes do?", element("p", {}, intro)));
  }

  const shared = { gpu, collective, nodes: numeric(nodes), ranks: numeric(ranks) };
  const health = await ask("check", { files, system, ...shared });
  const judged = verdict(health.result);
  context.answer(judged, notes(health), takeAway([health], { "findings.csv": health.csv }));

  const timed = new Set(
    health.result.findings.filter((/** @type {Row} */ it) => it.size_bytes).map((/** @type {Row} */ it) => it.file),
  );
  const data = { files: files.filter(({ name }) => timed.has(name)), ...shared };
  if (timed.size === 0) return;
  const fit = await ask("calibrate", { ...data, system });
  const fitted = { name: "fitted.toml", text: fit.result.system };
  const compared = await ask("validate", { ...data, gpu: null, system: fitted }, width);
  const called = compared.result.rows[0].collective;
  const predicted = await ask("run", { system: fitted, nodes: numeric(scale), collective: called, size }).catch(
    (error) => {
      throw Object.assign(error, { key: error.key === "nodes" ? "scale" : error.key });
    },
  );
  const [[prediction], { held_out: heldOut, choices, doubts }] = [predicted.result, fit.result];
  const unseen = heldOut?.mean_abs_error_pct;
  const open = async () => go("explore", { file: await store([fitted]), size, sizes: "1MiB..1GiB" });
  context.answer(
    judged,
    section(
      `${called} of ${size} on ${prediction.ranks} ranks`,
      numbers({
        [prediction.fidelity === "exact" ? "Time" : "Time, estimated"]: `${shown(prediction.time_us)} µs`,
        "Interval, for nine in ten": interval(prediction),
        "Bus bandwidth": `${shown(prediction.busbw_gb_s)} GB/s`,
      }),
      notes(predicted),
      row(button("Explore this system", open)),
    ),
    section(
      "The fit",
      numbers({
        "Mean error on rows held out": typeof unseen === "number" ? `${shown(unseen)}%` : "too few rows",
        "Mean error on rows it saw": `${shown(compared.result.summary.mean_abs_error_pct)}%`,
      }),
      compared.figures.slice(1).map(picture),
      notes(health, fit, { notes: [...choices, ...doubts] }),
    ),
    takeAway([health, fit, compared, predicted], {
      "fitted.toml": fitted.text,
      "findings.csv": health.csv,
      "table.csv": compared.csv,
      "plot.svg": compared.figures.at(-1)?.svg,
    }),
  );
}
