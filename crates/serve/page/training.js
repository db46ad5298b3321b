// A model, its layouts ranked, and one of them from the inside.

import { button, group, hint, input, labelled, select, upload } from "./dom.js";
import { explored } from "./explore.js";
import { notes, numbers, numeric, picture, section, shown, table, takeAway } from "./parts.js";
import { change, current, stored } from "./state.js";
import { names } from "./view.js";

/** @typedef {import("./api.js").Row} Row */

const EXPLORED = "explored";
/** A config.json has neither, so the fields are filled in for the user to correct. */
const START = { sequence: "4096", batch: "256" };
const MOST_LAYOUTS = 10;
const MEMORY = ["weights", "gradients", "optimizer", "activations", "transient", "peak_memory"];

/** @type {(layout: Row, chosen: string) => Row} */
const ranked = (layout, chosen) => ({
  "layout": Object.assign(
    button(layout.parallel, () => change({ parallel: layout.parallel })),
    { ariaPressed: String(layout.parallel === chosen) },
  ),
  "step, s": layout.step_us / 1e6,
  "tokens a second": layout.tokens_per_s,
  "MFU, %": layout.mfu && 100 * layout.mfu,
  "peak, GiB": layout.peak_memory_mib / 1024,
  "fits": layout.fits,
  "fidelity": layout.fidelity,
});

/** @param {import("./api.js").Answer<Row[]>} answer */
function inside({ result: [step = {}], figures }) {
  /** @type {Row[]} */
  const stages = step.ranks.filter(
    (/** @type {Row} */ rank, /** @type {number} */ at) => rank.stage !== step.ranks[at - 1]?.stage,
  );
  /** @param {Row} rank */
  const memory = (rank) => ({
    stage: rank.stage,
    ...Object.fromEntries(MEMORY.map((part) => [`${part.replace("_memory", "")}, GiB`, rank[`${part}_mib`] / 1024])),
  });
  /** @param {Row} it */
  const advice = (it) => ({ "what would help": it.change, "step, s": it.step_us / 1e6, "saves, %": it.saves_pct });
  return section(
    `Inside ${step.parallel}`,
    numbers({
      [step.fidelity === "exact" ? "Step" : "Step, estimated"]: `${shown(step.step_us / 1e6)} s`,
      "Peak memory": `${shown(step.peak_memory_mib / 1024)} GiB, ${step.fits ? "fits" : "does not fit"}`,
    }),
    figures.length > 0 ? figures.map(picture) : hint("This step is too long to draw."),
    table(stages.map(memory)),
    table(step.would_help.map(advice)),
  );
}

/** @type {import("./view.js").View} */
export async function training(context) {
  const { ask, width, values } = context;
  const {
    system = "h100-cluster",
    workload = "qwen15-1.8b-8k",
    ranks = "16",
    sequence = "",
    global_batch = "",
    precision,
    parallel,
  } = values;
  const [systems, workloads] = [await names(context, "systems", "examples"), await names(context, "workloads")];
  const anew = { parallel: "" };
  /** @param {string} file */
  const take = async (file) => {
    const isShape = (await stored(file))[0]?.text.trimStart().startsWith("{");
    change({
      file,
      ...anew,
      ...(isShape && { sequence: sequence || START.sequence, global_batch: global_batch || START.batch }),
    });
  };
  /** @param {string} [own] */
  const form = (own) =>
    context.form(
      group(
        "Model",
        labelled("Bundled", select("workload", own ?? workload, workloads, { ...anew, file: "" }), true),
        labelled("Or a config.json or workload file", upload("file", take), true),
        labelled("Tokens a sequence", input("sequence", sequence, "the model's")),
        labelled("Sequences a step", input("global_batch", global_batch, "the model's")),
        labelled("Precision", select("precision", precision, [["", "the model's"], "bf16", "fp8"])),
      ),
      group(
        "Machine",
        labelled("System", select("system", system, [[EXPLORED, "the one in Explore"], ...systems])),
        labelled(
          "GPUs",
          Object.assign(input("ranks", ranks), {
            onchange: (/** @type {any} */ { target }) => change({ ranks: target.value.trim(), ...anew }),
          }),
        ),
        labelled("Memory of each", input("memory", values.memory, "the system's")),
      ),
      group("Layout", labelled("To look inside", input("parallel", parallel, "the first"), true)),
    );
  const [own] = await stored(values.file).catch((error) => (form(), Promise.reject(error)));
  form(own?.name);

  const base = system === EXPLORED ? await explored(context, current().values.explore ?? {}) : { system, set: [] };
  const machine = { ...base, set: [...base.set, ...(values.memory ? [`training.memory=${values.memory}`] : [])] };
  const counts = { ranks: numeric(ranks), sequence: numeric(sequence), global_batch: numeric(global_batch) };
  const question = { ...machine, workload: own ?? workload, ...counts, precision };
  const search = await ask("train", { ...question, top: MOST_LAYOUTS, summary: true });
  const chosen = parallel ?? search.result[0].parallel;
  const ranking = section(
    search.text.split("\n")[0] ?? "",
    table(search.result.map((/** @type {Row} */ it) => ranked(it, chosen))),
    notes(search),
  );
  context.answer(ranking);

  const [one, whole] = await Promise.all([
    ask("train", { ...question, parallel: chosen, explain: true }, width),
    ask("show", machine),
  ]);
  context.answer(
    ranking,
    inside(one),
    takeAway([search, one], { "system.toml": whole.text, "table.csv": search.csv, "plot.svg": one.figures[0]?.svg }),
  );
}
