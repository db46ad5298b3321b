// Answering the question. A newer one cancels the work, and the old answer's parts stay until theirs replace them.

import { valuesOf } from "./address.js";
import { call } from "./api.js";
import { refuse } from "./refusals.js";
import { state, update } from "./state.js";

/**
 * @typedef {import("./address.js").Values} Values
 * @typedef {import("./api.js").Ask} Ask
 */

/**
 * @template [Facts=any]
 * @typedef {object} Context Its functions fail once a newer question has replaced this one.
 * @property {Values} values
 * @property {number} width Of the answer, in pixels.
 * @property {Ask} ask
 * @property {(facts: Facts) => void} learn Passes on what the form needs to know.
 * @property {(parts: Record<string, import("./state.js").Part["content"]>) => void} show
 * @property {(things: Record<string, unknown>) => void} offer What buttons take away, such as the texts of files.
 */

/**
 * @template [Facts=any]
 * @typedef {object} View
 * @property {string} name
 * @property {string[]} parts Of its answer, in order, below the part `lead`.
 * @property {(values: Values, facts: Facts | null) => import("./state.js").Template} form
 * @property {(context: Context<Facts>) => Promise<void>} answer
 * @property {(files: import("./files.js").Upload[]) => Promise<void> | undefined} take Dropped files, if they are for it.
 */

/** Quicker work shows no progress. */
const PATIENCE_MS = 250;

class Work {
  controller = new AbortController();
  /** @type {PromiseWithResolvers<undefined>} */
  end = Promise.withResolvers();
  /** @type {Map<string, PromiseWithResolvers<any>>} */
  offers = new Map();

  /** @param {string} name */
  offer(name) {
    const offer = this.offers.get(name) ?? Promise.withResolvers();
    this.offers.set(name, offer);
    return offer;
  }
}

let work = new Work();
let shownView = "";

/**
 * What the answer to the present question offers as `name`, as soon as it does. Undefined if it never will.
 * @param {string} name
 */
export function offered(name) {
  // A browser whose window lacks the focus does not tell when a field is left.
  state.draft?.enter();
  return Promise.race([work.offer(name).promise, work.end.promise]);
}

export function cancel() {
  work.controller.abort();
  update({ stage: "cancelled" });
}

/**
 * @param {View} view
 * @param {number} width
 */
export async function answer(view, width) {
  work.controller.abort();
  const own = (work = new Work());
  const { signal } = own.controller;
  const old = view.name === shownView ? state : { parts: {}, facts: null, draft: null };
  const parts = mapValues(old.parts, (part) => ({ ...part, isStale: true }));
  shownView = view.name;
  update({ parts, facts: old.facts, draft: old.draft, refusal: null, stage: "starting", progress: null });

  /** @param {Partial<import("./state.js").State>} changes */
  const report = (changes) => (signal.throwIfAborted(), update(changes));
  const slow = setTimeout(() => signal.aborted || update({ stage: "working" }), PATIENCE_MS);
  try {
    await view.answer({
      values: valuesOf(view.name),
      width,
      ask: (command, options, { width, interim } = {}) =>
        call({ command, options, width }, signal, { interim, progress: (progress) => report({ progress }) }),
      learn: (facts) => report({ facts }),
      show: (fresh) =>
        report({ parts: { ...state.parts, ...mapValues(fresh, (content) => ({ content, isStale: false })) } }),
      offer: (things) => Object.entries(things).forEach(([name, thing]) => own.offer(name).resolve(thing)),
    });
  } catch (error) {
    if (!signal.aborted) refuse(error);
  }
  clearTimeout(slow);
  own.end.resolve(undefined);
  if (signal.aborted) return;
  own.controller.abort();
  update({ stage: "done", parts: Object.fromEntries(Object.entries(state.parts).filter(([, it]) => !it.isStale)) });
}

/**
 * @template T, U
 * @param {Record<string, T>} record
 * @param {(value: T) => U} map
 */
const mapValues = (record, map) => Object.fromEntries(Object.entries(record).map(([key, it]) => [key, map(it)]));

/**
 * Lets each of the `steps` finish, and then fails if one has.
 * @param {Promise<unknown>[]} steps
 */
export async function sideBySide(...steps) {
  await Promise.allSettled(steps);
  await Promise.all(steps);
}
