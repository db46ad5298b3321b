// A model, its layouts ranked, and one of them from the inside.

import { change, valuesOf } from "./address.js";
import { SYSTEMS, WORKLOADS, variantsOf, workloadNamed } from "./choices.js";
import { explored } from "./explore/system.js";
import { button, fieldsOf, group, input, select, upload } from "./fields.js";
import { store, stored, texts } from "./files.js";
import { html } from "./lit.js";
import {
  counted,
  duration,
  hint,
  notes,
  numbers,
  paragraph,
  picture,
  section,
  shown,
  table,
  takeAway,
} from "./parts.js";
import { blaming } from "./refusals.js";
import { count, memory, read } from "./typed.js";

/**
 * @typedef {import("./address.js").Values} Values
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./api.js").Text | undefined} Model The user's own file, of which the form is told.
 */

const EXPLORED = "explored";
const USUAL = { system: "h100-cluster", workload: "qwen15-1.8b-8k", ranks: "16" };
/** A config.json has neither. */
const FOR_CONFIG = { sequence: "4096", global_batch: "256" };
/** A bundled model starts from its own figures. */
const ANEW = { file: "", sequence: "", global_batch: "", precision: "", parallel: "" };
const MOST_LAYOUTS = 10;
const LAYOUT_KEY =
  "dp, tp, pp, cp and ep are the degrees of data, tensor, pipeline, context and expert parallelism. " +
  "zero and fsdp split the model's state over replicas, mb is the sequences of a micro-batch, and RC is recomputation.";
const MEMORY = ["weights", "gradients", "optimizer", "activations", "transient", "peak_memory"];

/** @type {(values: Values, model: Model | null) => Values} */
const filledIn = (values, model) => ({
  ...USUAL,
  ...(values.file && model?.text.trimStart().startsWith("{") && FOR_CONFIG),
  ...values,
});

/** @param {import("./files.js").Upload[]} uploads */
const takeModel = async (uploads) =>
  change({ workload: "", parallel: "", file: await store(await texts(uploads, "file")) }, "training");

/** @type {(given: Values, model: Model | null) => import("./state.js").Template} */
function form(given, model) {
  const values = filledIn(given, model);
  const field = fieldsOf(values);
  const workload = values.file ? (model?.name ?? "your file") : (values.workload ?? "");
  /** @param {string} name */
  const ofModel = (name) => ({ placeholder: String(workloadNamed(workload)?.[name] ?? "the model's") });
  const chooseModel = (/** @type {string} */ name) => change({ ...ANEW, workload: name });
  return html`${group(
    "Model",
    select(field("workload", "Bundled", { value: workload, commit: chooseModel, isWide: true }), WORKLOADS),
    upload({ name: "file", label: "Or a config.json or workload file" }, takeModel),
    input(field("sequence", "Tokens a sequence", ofModel("sequence"))),
    input(field("global_batch", "Sequences a step", ofModel("global_batch"))),
    select(field("precision", "Precision", ofModel("precision")), variantsOf("Precision")),
  )}${group(
    "Machine",
    select(field("system", "System", { isWide: true }), [[EXPLORED, "the one in Explore"], ...SYSTEMS]),
    input(field("ranks", "GPUs", { commit: (ranks) => change({ ranks, parallel: "" }) })),
    input(field("training.memory", "Memory of each", { placeholder: "the system's" })),
  )}${group("Layout", input(field("parallel", "To look inside", { placeholder: "the first", isWide: true })))}`;
}

/** @param {number} mib */
const gib = (mib) => `${shown(mib / 1024)} GiB`;

/** @type {(best: Row, model: string, gpus: string) => [string, string]} */
const conclusion = ({ fits, parallel, step_us, tokens_per_s, peak_memory_mib }, model, gpus) =>
  fits
    ? [
        `A step of ${model} takes ${duration(step_us)} on ${gpus}, in the layout ${parallel}.`,
        `That is the fastest layout that fits in memory, at ${shown(tokens_per_s)} tokens a second.`,
      ]
    : [
        `✗ No layout of ${model} fits in the memory of ${gpus}.`,
        `Even ${parallel} needs ${gib(peak_memory_mib)} on one GPU. Give more GPUs, or more memory.`,
      ];

/** @type {(layout: Row, chosen: string) => Row} */
const ranked = (layout, chosen) => ({
  "layout": button(layout.parallel, () => change({ parallel: layout.parallel }), layout.parallel === chosen),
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
  const ranks = step.ranks;
  const stages = ranks.filter((rank, at) => rank.stage !== ranks[at - 1]?.stage);
  /** @param {Row} rank */
  const held = (rank) => ({
    stage: rank.stage,
    ...Object.fromEntries(MEMORY.map((part) => [`${part.replace("_memory", "")}, GiB`, rank[`${part}_mib`] / 1024])),
  });
  /** @param {Row} it */
  const advice = (it) => ({ "what would help": it.change, "step, s": it.step_us / 1e6, "saves, %": it.saves_pct });
  return section(
    `Inside ${step.parallel}`,
    numbers({
      [step.fidelity === "exact" ? "Step" : "Step, estimated"]: `${shown(step.step_us / 1e6)} s`,
      "Peak memory": `${gib(step.peak_memory_mib)}, ${step.fits ? "fits" : "does not fit"}`,
    }),
    figures.length > 0 ? figures.map((figure) => picture(figure)) : hint("This step is too long to draw."),
    table("memory", stages.map(held)),
    table("changes", step.would_help.map(advice)),
  );
}

/** @param {import("./work.js").Context<Model>} context */
async function answer({ ask, learn, show, offer, values: given, width }) {
  const [model] = await stored(given, "file");
  learn(model);
  const values = filledIn(given, model);
  const { system, precision } = values;
  const base =
    system === EXPLORED ? await explored(valuesOf("explore")).catch(blaming(() => "system")) : { system, set: [] };
  const room = read(values, "training.memory", memory);
  const machine = { ...base, set: [...base.set, ...(room ? [`training.memory=${room}`] : [])] };
  const counts = Object.fromEntries(
    ["ranks", "sequence", "global_batch"].map((name) => [name, read(values, name, count)]),
  );
  const question = { ...machine, workload: model ?? values.workload, ...counts, precision };

  const search = await ask("train", { ...question, top: MOST_LAYOUTS }).catch(
    blaming(({ key, file }) => (file === model?.name ? "file" : key)),
  );
  /** @type {Row[]} */
  const layouts = search.result;
  const [best = {}] = layouts;
  const chosen = values.parallel ?? best.parallel;
  const [heading, detail] = conclusion(
    best,
    model?.name ?? values.workload ?? "",
    counted(Number(counts.ranks), "GPU"),
  );
  const isAssumed = Object.keys(FOR_CONFIG).some((name) => values[name] !== given[name]);
  const assumption =
    isAssumed &&
    `The file has no sequence length or batch, so a step is taken to be ${shown(counts.global_batch)} sequences of ${shown(counts.sequence)} tokens.`;
  offer({ "table.csv": search.csv, "system.toml": (await ask("show", machine)).text });
  show({
    lead: section(heading, paragraph(detail, assumption)),
    ranking: [
      hint(
        `${best.fits ? "The fastest layouts" : "The layouts that need the least"} come first. Choose one to look inside it.`,
      ),
      table(
        "layouts",
        layouts.map((it) => ranked(it, chosen)),
      ),
      hint(LAYOUT_KEY),
      notes(search.notes),
    ],
  });

  const one = await ask("train", { ...question, parallel: chosen, explain: true }, { width }).catch(
    blaming(({ key }) => (values.parallel ? "parallel" : key)),
  );
  offer({ "plot.svg": one.figures[0]?.svg });
  const files = ["system.toml", "table.csv", ...(one.figures.length > 0 ? ["plot.svg"] : [])];
  show({ inside: inside(one), again: takeAway([search, one], files) });
}

/** @type {import("./work.js").View<Model>} */
export const training = {
  name: "training",
  parts: ["ranking", "inside", "again"],
  form,
  answer,
  take(uploads) {
    const wanted = uploads.length === 1 ? /\.(json|toml)$/i : /^([^/]*\/)?config\.json$/;
    const model = uploads.find(({ path }) => wanted.test(path));
    return model && takeModel([model]);
  },
};
