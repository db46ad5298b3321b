// The call that is timed: its collective, its size or its tokens, and its algorithms or the user's own schedule.

import { change, valuesOf } from "../address.js";
import { COLLECTIVES, WORKLOADS, algorithmsFor, isOfExperts, variantsOf } from "../choices.js";
import { button, fieldsOf, group, input, select, upload } from "../fields.js";
import { store, texts } from "../files.js";
import { row } from "../parts.js";
import { amount, count, oneSize, read } from "../typed.js";

/**
 * @typedef {import("../address.js").Values} Values
 * @typedef {import("../api.js").Row} Row
 */

const USUAL = { size: "64KiB", sizes: "1KiB..16MiB", tokens: "128", counts: "16..1024", workload: "deepseek-v3-4k" };
const NCCL_CONTEST = "nccl,nccl-ring,nccl-tree";
const MODEL_FIGURES = { hidden: "Values a token", top_k: "Experts a token", experts: "Experts a layer" };

/** @type {(values: Values, spec: Row) => string} */
const collectiveOf = (values, spec) => values.collective || (spec.collective ?? "all_reduce");

/**
 * @param {string} collective
 * @returns {[value: string, label: string][]}
 */
function algorithmChoices(collective) {
  const own = algorithmsFor(collective);
  const hasContest = NCCL_CONTEST.split(",").every((name) => own.includes(name));
  const contests = { all: "the best of all", ...(hasContest && { [NCCL_CONTEST]: "NCCL's choice, ring or tree" }) };
  return Object.entries({ ...contests, ...Object.fromEntries(own.map((name) => [name, name])) });
}

/** @param {import("../files.js").Upload[]} uploads */
export const takeSchedule = async (uploads) => change({ schedule: await store(await texts(uploads, "schedule")) });

/** @type {(values: Values, spec: Row) => import("../state.js").Child[]} */
export function callFields(values, spec) {
  const [field, collective] = [fieldsOf({ ...USUAL, ...values }), collectiveOf(values, spec)];
  /** @param {string} chosen An algorithm that has no form for it gives way to its usual one. */
  const commit = (chosen) => {
    const algorithms = algorithmChoices(collectiveOf({ collective: chosen }, spec));
    change({ collective: chosen, algorithm: algorithms.find(([name]) => name === valuesOf().algorithm)?.[0] ?? "" });
  };
  const ofModel = { placeholder: "the model's" };
  return [
    group(
      "Call",
      select(field("collective", "Collective", { placeholder: "the system's", commit }), COLLECTIVES),
      select(field("algorithm", "Algorithm", { placeholder: "the system's" }), algorithmChoices(collective)),
      isOfExperts(collective)
        ? [input(field("tokens", "Tokens a rank")), input(field("counts", "Tokens of the curves"))]
        : [input(field("size", "Size")), input(field("sizes", "Sizes of the curves"))],
      input(field("ranks", "Ranks", { placeholder: "all" })),
      select(field("fidelity", "Fidelity", { value: values.fidelity ?? "auto" }), variantsOf("Fidelity")),
      upload({ name: "schedule", label: "A schedule to prove and time" }, takeSchedule),
      values.schedule && row(button("Remove it", () => change({ schedule: "" }))),
    ),
    isOfExperts(collective) &&
      group(
        "Experts",
        select(field("workload", "Model", { isWide: true }), WORKLOADS),
        Object.entries(MODEL_FIGURES).map(([name, label]) => input(field(name, label, ofModel))),
        input(field("skew", "Busiest over mean", ofModel)),
        select(field("dtype", "Precision", { placeholder: "default" }), variantsOf("Precision")),
      ),
  ];
}

/**
 * The options of `run` for the size that is asked for, and for the curves, whose field is `curvesField`.
 * @param {Values} given
 * @param {Row} spec
 */
export function callOptions(given, spec) {
  /** @type {Values} */
  const values = { ...USUAL, ...given };
  const { collective, algorithm, fidelity, workload, dtype } = values;
  const call = { collective, algorithm, fidelity, ranks: read(values, "ranks", count) };
  if (!isOfExperts(collectiveOf(values, spec))) {
    const size = read(values, "size", oneSize);
    return { one: { ...call, size }, curves: { ...call, size: values.sizes }, curvesField: "sizes" };
  }
  const figures = Object.fromEntries(Object.keys(MODEL_FIGURES).map((name) => [name, read(values, name, count)]));
  const experts = { ...call, workload, ...figures, dtype, skew: read(values, "skew", amount) };
  const tokens = String(read(values, "tokens", count));
  return { one: { ...experts, tokens }, curves: { ...experts, tokens: values.counts }, curvesField: "counts" };
}
