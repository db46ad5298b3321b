// What a view is given.

/**
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./dom.js").Child} Child
 *
 * @typedef {object} Context Its functions fail once a newer request has replaced this one.
 * @property {import("./state.js").Values} values
 * @property {number} width Of the answer, in pixels.
 * @property {(command: string, options: Row, width?: number) => Promise<import("./api.js").Answer<any>>} ask
 * @property {(...fields: (Child | Child[])[]) => void} form
 * @property {(...sections: (Child | Child[])[]) => void} answer
 *
 * @typedef {(context: Context) => Promise<void>} View
 */

/**
 * The bundled names of some kinds.
 * @param {Context} context
 * @param {...string} kinds
 * @returns {Promise<string[]>}
 */
export async function names({ ask }, ...kinds) {
  /** @type {Row[]} */
  const all = (await ask("list", {})).result;
  return all.filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name);
}

export const COLLECTIVES = [
  "all_reduce",
  "all_gather",
  "reduce_scatter",
  "broadcast",
  "reduce",
  "all_to_all",
  "send_recv",
  "gather",
  "scatter",
];
