// Results that are kept to compare others with. All tabs share them, and the history does not undo them.

import { go } from "../address.js";
import { bareInput, button } from "../fields.js";
import { callOf, hint, row, table } from "../parts.js";
import { update } from "../state.js";
import { offered } from "../work.js";

/**
 * @typedef {object} Pin
 * @property {import("../address.js").Values} values Its question.
 * @property {string} design Its name, which the user may change.
 * @property {string} call
 * @property {number} time_us
 * @property {number} cost
 */

/**
 * @param {import("../address.js").Values} values
 * @param {string} design
 * @param {import("../api.js").Row} prediction A row of `run`.
 * @param {number} cost
 * @returns {Pin}
 */
export function pinOf(values, design, prediction, cost) {
  const { algorithm, time_us } = prediction;
  return { values, design, call: `${callOf(prediction)} by ${algorithm}`, time_us, cost };
}

/** @returns {Pin[]} */
const kept = () => JSON.parse(localStorage.getItem("pins") ?? "[]");

/** @param {(pins: Pin[]) => Pin[]} edit Gets them as they are stored, since another tab may have changed them. */
function amend(edit) {
  localStorage.setItem("pins", JSON.stringify(edit(kept())));
  update();
}

addEventListener("storage", () => update());

/** @param {Pin} pin */
const identity = ({ values }) => JSON.stringify(Object.entries(values).sort());

/** @type {(pins: Pin[], pin: Pin) => Pin[]} */
function withPin(pins, pin) {
  if (pins.some((it) => identity(it) === identity(pin))) return pins;
  let design = pin.design;
  for (let copy = 2; pins.some((it) => it.design === design && it.call === pin.call); copy++) {
    design = `${pin.design} (${copy})`;
  }
  return [...pins, { ...pin, design }];
}

async function pinResult() {
  const pin = await offered("pin");
  if (pin) amend((pins) => withPin(pins, pin));
}

/** @param {number} time_us Of the result that is shown. */
export function pins(time_us) {
  /** @type {(pin: Pin, at: number) => import("../api.js").Row} */
  const line = (pin, at) => {
    const isOther = (/** @type {Pin} */ it) => identity(it) !== identity(pin);
    const rename = (/** @type {string} */ design) =>
      amend((all) => all.map((it) => (isOther(it) || !design ? it : { ...it, design })));
    return {
      "design": bareInput({ name: `pin:${at}`, label: `Name of pin ${at + 1}`, value: pin.design, commit: rename }),
      "call": pin.call,
      "time, µs": pin.time_us,
      "times the result above": pin.time_us / time_us,
      "cost": pin.cost || null,
      "actions": row(
        button("Open", () => go("explore", pin.values)),
        button("Unpin", () => amend((all) => all.filter(isOther))),
      ),
    };
  };
  const all = kept();
  return [
    row(button("Pin this result", pinResult), all.length === 0 && hint("to compare others with it")),
    table("pinned results", all.map(line)),
  ];
}
