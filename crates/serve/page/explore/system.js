// The explored system: what it starts from, and the changes to it. A field with a dot in its name is a key of it.

import { change, go, valuesOf } from "../address.js";
import { SYSTEMS, variantsOf } from "../choices.js";
import { button, group, input, removables, select, textArea, upload } from "../fields.js";
import { store, stored, texts } from "../files.js";
import { counted, hint, row } from "../parts.js";
import { blaming } from "../refusals.js";
import { state } from "../state.js";
import { amount, count, quantity, shape } from "../typed.js";
import { asSetting, inWords, parseFaults } from "./faults.js";

/**
 * @typedef {import("../address.js").Values} Values
 * @typedef {import("../api.js").Row} Row
 * @typedef {{ spec: Row, fileName?: string, hasOwnFaults?: boolean }} Surveyed `spec` is as `show` gives it.
 * @typedef {{ label: string, reader?: import("../typed.js").Reader, type?: string, placeholder?: string }} Key
 *   One that has a type is chosen among the variants of that.
 */

const USUAL = "sip6";

/** @type {Record<string, Key>} */
const LEVEL_KEYS = {
  topology: { label: "Topology", type: "Topology" },
  shape: { label: "Shape", reader: shape },
  bandwidth: { label: "Link bandwidth" },
  latency: { label: "Link latency", placeholder: "none" },
  routing: { label: "Routing", type: "Routing", placeholder: "default" },
  ports: { label: "Ports a member", reader: count, placeholder: "default" },
  link_cost: { label: "Link cost", reader: amount, placeholder: "none" },
  port_cost: { label: "Switch port cost", reader: amount, placeholder: "none" },
};

/** @type {Record<string, Key>} */
const PACKET_KEYS = {
  when_full: { label: "A full queue will", type: "WhenFull", placeholder: "default" },
  queue: { label: "Queue of a port", placeholder: "default" },
  control: { label: "Congestion control", type: "CongestionControl", placeholder: "default" },
  balancer: { label: "Load balancer", type: "Balancer", placeholder: "default" },
};

/** @param {string} name Of a field. */
const isSetting = (name) => name.includes(".") || name === "fault";

/** @param {string} name Of a field. */
const isChange = (name) => isSetting(name) || name === "set";

/** @param {string | undefined} text Of the field for other keys. */
const linesOf = (text = "") =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/**
 * The key of a `KEY=VALUE`, with its level called by name.
 * @param {string} line
 * @param {Row} spec
 */
const keyOf = (line, spec) =>
  line.replace(/\s*=.*/s, "").replace(/^level\.(\d+)/, (whole, at) => spec.level?.[at]?.name ?? whole);

/**
 * Of a field and a line under other keys that say the same thing, the one that was edited last stays.
 * @param {string} name
 * @param {string} value
 * @param {Row} spec
 */
function setField(name, value, spec) {
  const others = linesOf(valuesOf().set).filter((line) => !`${keyOf(line, spec)}.`.startsWith(`${name}.`));
  change({ [name]: value, set: others.join("\n") });
}

/** @type {(text: string, spec: Row) => void} */
function setOtherKeys(text, spec) {
  const overruled = linesOf(text)
    .map((line) => keyOf(line, spec))
    .filter(isSetting);
  change({ ...Object.fromEntries(overruled.map((name) => [name, ""])), set: text });
}

/**
 * All that the system has: those of its file, those under other keys and those that were clicked.
 * @param {Values} values
 * @param {Row} spec
 * @returns {Row[]}
 */
function faultsOf(values, spec) {
  const isAmended = linesOf(values.set).some((line) => line.startsWith("fault."));
  return values.fault && !isAmended ? parseFaults(values.fault) : (spec.fault ?? []);
}

/** @param {(faults: Row[]) => Row[]} edit */
export function amendFaults(edit) {
  /** @type {Surveyed} */
  const { spec, hasOwnFaults } = state.facts;
  const faults = edit(faultsOf(valuesOf(), spec));
  setField("fault", faults.length > 0 || hasOwnFaults ? JSON.stringify(faults) : "", spec);
}

/** @param {[string, string]} field */
function setting([name, text]) {
  if (name === "fault") return asSetting(parseFaults(text));
  const { reader = quantity } = LEVEL_KEYS[name.slice(name.lastIndexOf(".") + 1)] ?? {};
  return `${name}=${reader(text, name)}`;
}

/** @param {Values} values */
const originOf = async (values) => (await stored(values, "file"))[0] ?? values.system ?? USUAL;

/**
 * The options that give the system as the user has left it.
 * @param {Values} values
 */
export async function explored(values) {
  const edits = Object.entries(values).filter(([name]) => isSetting(name));
  return { system: await originOf(values), set: [...edits.map(setting), ...linesOf(values.set)] };
}

/** @type {(machine: Awaited<ReturnType<typeof explored>>, faults: Row[]) => string} */
export function nameOf({ system, set }, faults) {
  const changes = set.filter((line) => !line.startsWith("fault"));
  const origin = typeof system === "string" ? system : system.name;
  return [origin, ...changes, ...(faults.length > 0 ? [counted(faults.length, "fault")] : [])].join("; ");
}

/**
 * Tells the form what the system is, and gives the options that make it, with its keys and its file.
 * @param {import("../work.js").Context<Surveyed>} context
 */
export async function survey({ ask, learn, values }) {
  const system = await originOf(values);
  const fileName = typeof system === "string" ? undefined : system.name;
  const unchanged = await ask("show", { system }).catch((error) => {
    learn({ spec: {}, fileName });
    return blaming(() => (fileName ? "file" : "system"))(error);
  });
  const origin = { fileName, hasOwnFaults: unchanged.result.fault?.length > 0 };
  /** @param {import("../api.js").Refusal} refusal */
  const fieldFor = ({ key }) => (linesOf(values.set).some((line) => keyOf(line, {}) === key) ? "set" : key);
  try {
    const machine = await explored(values);
    const { result: spec, text } = await ask("show", machine).catch(blaming(fieldFor));
    learn({ ...origin, spec });
    return { machine, spec, text };
  } catch (error) {
    // Changes that are refused still need their fields, to be put right in.
    learn({ ...origin, spec: unchanged.result });
    throw error;
  }
}

/** @param {Values} origin The call stays, and the changes go. */
function restart(origin) {
  const kept = Object.entries(valuesOf("explore")).filter(([name]) => !isChange(name));
  go("explore", { ...Object.fromEntries(kept), ...origin });
}

/** @param {import("../files.js").Upload[]} uploads */
export const takeSystem = async (uploads) => restart({ system: "", file: await store(await texts(uploads, "file")) });

/** @type {(values: Values, surveyed: Surveyed | null) => import("../state.js").Child} */
export function originFields(values, surveyed) {
  const value = values.file ? (surveyed?.fileName ?? "your file") : (values.system ?? USUAL);
  const commit = (/** @type {string} */ system) => restart({ system, file: "" });
  return group(
    "System",
    select({ name: "system", label: "Start from", value, commit, isWide: true }, SYSTEMS),
    upload({ name: "file", label: "Or a system file" }, takeSystem),
  );
}

/**
 * @param {string} prefix
 * @param {[string, Key][]} keys
 * @param {Row} table What the system has for them.
 * @param {{ values: Values, spec: Row }} state
 */
function keyFields(prefix, keys, table, { values, spec }) {
  return keys.map(([key, { label, type, placeholder }]) => {
    const [name, own] = [`${prefix}.${key}`, table[key] ?? ""];
    const given = key === "shape" ? own.join(" x ") : typeof own === "object" ? JSON.stringify(own) : String(own);
    const commit = (/** @type {string} */ text) => setField(name, text, spec);
    const field = { name, label, placeholder, value: values[name] ?? given, commit };
    return type ? select(field, variantsOf(type)) : input(field);
  });
}

/** @type {(values: Values, spec: Row) => import("../state.js").Child} */
export const packetFields = (values, spec) =>
  (values.fidelity === "packets" || spec.packets || Object.keys(values).some((it) => it.startsWith("packets."))) &&
  group("Packets", keyFields("packets", Object.entries(PACKET_KEYS), spec.packets ?? {}, { values, spec }));

/** @type {(values: Values, spec: Row) => import("../state.js").Child[]} */
export const levelFields = (values, spec) =>
  (spec.level ?? []).map((/** @type {Row} */ level, /** @type {number} */ at) => {
    const keys = Object.entries(LEVEL_KEYS).filter(([key]) => at > 0 || key !== "ports");
    return group(`Level ${level.name}`, keyFields(level.name, keys, level, { values, spec }));
  });

/** @type {(values: Values, spec: Row) => import("../state.js").Child} */
export function faultFields(values, spec) {
  const faults = faultsOf(values, spec);
  const mend = (/** @type {number} */ at) => amendFaults((all) => all.toSpliced(at, 1));
  return group(
    "Faults",
    faults.length === 0 && hint("None. Click a link to add one."),
    removables({ name: "fault", label: "Faults", verb: "Mend" }, faults.map(inWords), mend),
  );
}

/** @type {(values: Values, spec: Row) => import("../state.js").Child} */
export function otherFields(values, spec) {
  const commit = (/** @type {string} */ text) => setOtherKeys(text, spec);
  return group(
    "Other keys",
    textArea({ name: "set", label: "One KEY=VALUE a line", value: values.set, placeholder: "NCCL_ALGO=Tree", commit }),
    row(button("Undo all changes to the system", () => restart({}))),
  );
}
