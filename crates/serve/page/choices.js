// What can be chosen, as the library's lists and schemas give it.

import { call } from "./api.js";

/** @typedef {import("./api.js").Row} Row */

/** @type {(what: string) => Promise<Row[]>} */
const list = async (what) => (await call({ command: "list", options: { what } })).result;

/** @type {(kind: string) => Promise<Row>} */
const definitions = async (kind) => (await call({ command: "schema", options: { kind } })).result.definitions;

const [systems, examples, algorithms, workloads, studies, ...schemas] = await Promise.all([
  list("systems"),
  list("examples"),
  list("algorithms"),
  list("workloads"),
  list("studies"),
  ...["system", "study", "workload"].map(definitions),
]);

/** @type {(rows: Row[]) => string[]} */
const names = (rows) => rows.map(({ name }) => name);

export const MEASURED_SYSTEMS = names(systems);
export const SYSTEMS = names([...systems, ...examples]);
export const WORKLOADS = names(workloads);
export const DESIGNS = names(studies).filter((name) => name.endsWith("-design"));

/** @param {string} name */
export const workloadNamed = (name) => workloads.find((it) => it.name === name);

/**
 * @param {string} type Of a schema, such as `Topology`.
 * @returns {string[]}
 */
export const variantsOf = (type) => schemas.find((it) => type in it)?.[type].enum;

/** The schemas have their other spellings too. */
export const COLLECTIVES = [...new Set(algorithms.flatMap((it) => String(it.collectives).split(" ")))];

/** @param {string} collective */
export const algorithmsFor = (collective) =>
  names(algorithms.filter((it) => it.collectives.split(" ").includes(collective)));

/** @param {string | undefined} collective Such a one takes tokens in place of a size. */
export const isOfExperts = (collective) => collective === "dispatch" || collective === "combine";

export const SIZED_COLLECTIVES = COLLECTIVES.filter((it) => !isOfExperts(it));
