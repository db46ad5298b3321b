// A schedule of the user's own, and which algorithm wins at which size.

import { button, labelled, upload } from "./dom.js";
import { notes, section, table } from "./parts.js";
import { change } from "./state.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {import("./state.js").Values} values */
export function scheduleField(values) {
  const field = upload("schedule", (schedule) => change({ schedule }));
  return [
    labelled("A schedule to prove and time", field, true),
    values.schedule && button("Remove it", () => change({ schedule: "" })),
  ];
}

/** @param {import("./api.js").Answer<Row>} proof */
export const verdict = (proof) => section(`${proof.result.correct ? "✓" : "✗"} ${proof.text}`, notes(proof));

/** @param {Row[]} rows Of `run`, which marks the best only where several algorithms ran. */
export function winners(rows) {
  /** @param {Row} it */
  const name = (it) => [it.algorithm, it.protocol].filter(Boolean).join(" ");
  /** @param {number} size */
  const contest = (size) => {
    const ranked = rows.filter((it) => it.size_bytes === size).sort((a, b) => a.time_us - b.time_us);
    const [first = {}] = ranked;
    const next = ranked.find((it) => it.time_us > first.time_us);
    return {
      "bytes": size,
      "fastest": [...new Set(ranked.filter((it) => it.best).map(name))].join(", "),
      "time, µs": first.time_us,
      "next": next && name(next),
      "takes longer by, %": next && 100 * (next.time_us / first.time_us - 1),
      "NCCL chooses": ranked.filter((it) => it.requested === "nccl").map(name)[0],
    };
  };
  return rows.some((it) => it.best) && table([...new Set(rows.map((it) => it.size_bytes))].map(contest));
}
