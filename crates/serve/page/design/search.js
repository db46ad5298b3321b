// A small search over the topology and the links of one level: its fields, and the design file that they stand for.

import { change, valuesOf } from "../address.js";
import { Refusal } from "../api.js";
import { SIZED_COLLECTIVES, SYSTEMS, algorithmsFor, variantsOf } from "../choices.js";
import { checkbox, fieldsOf, group, input, select } from "../fields.js";
import { amount, oneSize, quantity, read } from "../typed.js";

/**
 * @typedef {import("../address.js").Values} Values
 * @typedef {import("../api.js").Row} Row
 */

/** An empty field has its usual value, so this stands for having none. */
const NONE = "none";
const USUAL = {
  system: "package-64",
  topologies: "ring,mesh,torus",
  bandwidth: "25, 50, 100, 200 GB/s",
  collective: "all_reduce",
  size: "64MiB",
  minimize: "time",
  wire_gb_s: "20000",
};
const QUICK_ALGORITHMS = ["ring", "bucket"];
/** @type {Record<string, string>} */
export const RESOURCES = { wire_gb_s: "Wire, GB/s", cost: "Cost", power_w: "Power, W" };

/** @type {[key: string, label: string, reader: import("../typed.js").Reader][]} Of the level that varies. */
const PRICES = [
  ["link_cost", "Link cost", amount],
  ["bandwidth_cost", "Link cost per GB/s", amount],
  ["port_cost", "Switch port cost", amount],
  ["link_power", "Link power", quantity],
];

/** @param {string | undefined} text */
const listed = (text = "") => text.split(/[\s,]+/).filter((it) => it && it !== NONE);

/** @type {(given: Values, levels: string[]) => Values} */
export function filledIn(given, levels) {
  const able = algorithmsFor(given.collective ?? USUAL.collective);
  const algorithm = QUICK_ALGORITHMS.filter((it) => able.includes(it)).join(", ");
  return { ...USUAL, level: levels.at(-1) ?? "", algorithm, ...given };
}

/** @param {string} topology */
function toggle(topology) {
  const tried = listed(valuesOf().topologies ?? USUAL.topologies);
  const isTried = (/** @type {string} */ it) => tried.includes(it) !== (it === topology);
  change({ topologies: variantsOf("Topology").filter(isTried).join() || NONE });
}

/** @type {(values: Values, levels: string[]) => import("../state.js").Child[]} */
export function searchFields(values, levels) {
  const field = fieldsOf(values);
  /** @param {[string, string]} resource */
  const limit = ([name, label]) => {
    const value = values[name] === NONE ? "" : values[name];
    return input({ name, label, value, placeholder: NONE, commit: (text) => change({ [name]: text || NONE }) });
  };
  return [
    group(
      "What may vary",
      select(field("system", "System", { commit: (system) => change({ system, level: "" }) }), SYSTEMS),
      select(field("level", "Level"), levels),
      variantsOf("Topology").map((it) => checkbox(it, listed(values.topologies).includes(it), () => toggle(it))),
      input(field("bandwidth", "Link bandwidths, or a range: 10..400 GB/s", { isWide: true })),
    ),
    group(
      "Work",
      select(
        field("collective", "Collective", { commit: (it) => change({ collective: it, algorithm: "" }) }),
        SIZED_COLLECTIVES,
      ),
      input(field("size", "Size")),
      input(field("algorithm", "Algorithms to try", { placeholder: "the system's", isWide: true })),
    ),
    group(
      "Goal",
      select(field("minimize", "Minimize"), variantsOf("Aim")),
      values.minimize !== "time" && input(field("within", "May be slower by, %", { placeholder: "any" })),
    ),
    group("Limits", Object.entries(RESOURCES).map(limit)),
    group(
      "Prices",
      PRICES.map(([name, label]) => input(field(name, label, { placeholder: "the system's" }))),
    ),
  ];
}

/** A comma of thousands, as in `1,600` and `10,000`. That of `100,200` parts two numbers. */
const THOUSANDS = /(?<=(?<!\d\.?)\d),(?=\d{3}(?!\d))|,(?=0\d\d)/g;

/** @param {string} typed A list or a range, whose last unit holds for the numbers that have none. */
function ratesIn(typed) {
  const text = typed.replace(THOUSANDS, "");
  const unit = text.replace(/.*\d\s*/, "");
  const rates = text.split(/\s*(?:,|\.\.)\s*/).map((it) => (/\d$/.test(it) ? `${it} ${unit}`.trim() : it));
  return text.includes("..") ? { from: rates[0], to: rates.at(-1) } : rates;
}

/** @type {(values: Values) => Row} */
export function limitsOf(values) {
  const limited = Object.keys(RESOURCES).filter((name) => values[name] !== NONE);
  return Object.fromEntries(limited.map((name) => [name, read(values, name, amount)]));
}

/** @param {Values} values */
export function designFile(values) {
  /** @type {(table: string, keys: Row) => string} JSON's strings, numbers and lists are TOML's too. */
  const toml = (table, keys) => {
    const given = Object.entries(keys).filter(([, value]) => value !== undefined && value.length !== 0);
    return [table, ...given.map(([key, value]) => `${key} = ${JSON.stringify(value)}`)].join("\n");
  };
  const { system, collective, minimize } = values;
  const within = minimize === "time" ? undefined : read(values, "within", amount);
  const level = JSON.stringify(values.level);
  const prices = Object.fromEntries(PRICES.map(([name, , reader]) => [name, read(values, name, reader)]));
  const [keys, rates] = [{ ...prices, topology: listed(values.topologies) }, ratesIn(values.bandwidth ?? "")];
  const tables = [
    toml("format = 2", { system, algorithm: listed(values.algorithm) }),
    toml("[goal]", { minimize, within: within && Number(within) / 100 }),
    toml("[goal.most]", limitsOf(values)),
    toml("[[mix]]", { collective, size: read(values, "size", oneSize) }),
    ...(Array.isArray(rates)
      ? [toml(`[set.${level}]`, { ...keys, bandwidth: rates })]
      : [toml(`[set.${level}]`, keys), toml(`[set.${level}.bandwidth]`, rates)]),
  ];
  return { name: "design.toml", text: `${tables.join("\n\n")}\n` };
}

/**
 * Puts a fault in a line of the file at the field that the line comes from.
 * @param {import("../api.js").Text} file
 * @returns {(error: unknown) => never}
 */
export const blamingFields = (file) => (error) => {
  if (!(error instanceof Refusal && error.line)) throw error;
  const [key = null] = file.text.split("\n")[error.line - 1]?.split(" = ") ?? [];
  const text = error.message.replace(/\n *-->.*\n.*|, or under \[set\]/g, "");
  throw new Refusal({ text, key: key === "from" || key === "to" ? "bandwidth" : key });
};
