// Results that are kept to compare others with. The history does not undo them.

import { button, element, hint, refill, row } from "./dom.js";
import { table } from "./parts.js";
import { go } from "./state.js";

/** @typedef {{ values: import("./state.js").Values, design: string, call: string, time_us: number, cost: number }} Pin */

/** @returns {Pin[]} */
const kept = () => JSON.parse(localStorage.getItem("pins") ?? "[]");

/** @param {Pin} shown */
export function pins(shown) {
  const place = element("div", {});
  /** @param {Pin[]} all */
  const keep = (all) => {
    localStorage.setItem("pins", JSON.stringify(all));
    fill();
  };
  /** @type {(pin: Pin, at: number, all: Pin[]) => import("./api.js").Row} */
  const line = ({ values, design, call, time_us, cost }, at, all) => ({
    "design": design,
    "call": call,
    "time, µs": time_us,
    "times the result above": time_us / shown.time_us,
    "cost": cost || "no prices",
    "": row(
      button("Open", () => go("explore", values), `open:${at}`),
      button("Unpin", () => keep(all.toSpliced(at, 1)), `unpin:${at}`),
    ),
  });
  const fill = () => {
    const all = kept();
    const add = button("Pin this result", () => keep([...kept(), shown]));
    refill(place, [
      row(add, all.length === 0 && hint("to compare others with it")),
      all.length > 0 && table(all.map(line)),
    ]);
  };
  fill();
  return place;
}
