// The library's messages, in the terms of the form: they name its fields, and no options of the command line.

import { Refusal } from "./api.js";
import { update } from "./state.js";

/** @param {string | null} name */
export const fieldNamed = (name) => document.getElementById(`field:${name}`);

/** @param {string | null} name */
export const labelOf = (name) => document.getElementById(`label:${name}`)?.textContent?.trim();

/** @param {string} text */
export function inFormsTerms(text) {
  /** @type {(whole: string, key: string) => string} */
  const label = (whole, key) => {
    const found = labelOf(key.replaceAll("-", "_"));
    return found ? `“${found}”` : whole;
  };
  return text
    .replace(/--set ([\w.]+)=…/g, label)
    .replace(/`?--([a-z][a-z-]*)`?/g, label)
    .replace(/ or --[a-z-]+| \(--[^)]*\)|\n *hint: .*--.*|; --launch .*/g, "");
}

/** @param {unknown} error Is shown at the field that it names, or else in the answer. */
export function refuse(error) {
  const key = error instanceof Refusal && fieldNamed(error.key) ? error.key : null;
  update({ refusal: { message: inFormsTerms(error instanceof Error ? error.message : String(error)), key } });
}

/**
 * For a request that fails: puts the fault on the field that `fieldFor` gives for its refusal.
 * @param {(refusal: Refusal) => string | null} fieldFor
 * @returns {(error: unknown) => never}
 */
export const blaming = (fieldFor) => (error) => {
  throw error instanceof Refusal ? new Refusal({ text: error.message, key: fieldFor(error) }) : error;
};
