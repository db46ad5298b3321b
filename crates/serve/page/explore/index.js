// A system, changes to it, and what a collective then takes.

import { slots } from "../fields.js";
import { stored } from "../files.js";
import { html } from "../lit.js";
import { headline, notes, numbers, paragraph, section, shown, takeAway, timesOf } from "../parts.js";
import { blaming } from "../refusals.js";
import { state } from "../state.js";
import { sideBySide } from "../work.js";
import { callFields, callOptions, takeSchedule } from "./call.js";
import { curves, curvesSoFar, distanceToBound, queues, verdict, why } from "./findings.js";
import { loads } from "./links.js";
import { pinOf, pins } from "./pins.js";
import {
  faultFields,
  levelFields,
  nameOf,
  originFields,
  otherFields,
  packetFields,
  survey,
  takeSystem,
} from "./system.js";

/**
 * @typedef {import("../api.js").Row} Row
 * @typedef {import("../api.js").Answer<Row[]>} Run
 * @typedef {import("./system.js").Surveyed} Surveyed
 * @typedef {import("../work.js").Context<Surveyed>} Context
 */

/** From this width on, two levels are drawn side by side. */
const TWO_COLUMNS = 900;
const GAP = 16;

/** @param {Run} run */
const fastest = (run) => run.result.findLast((it) => it.best !== false) ?? {};

/** @type {(run: Run, built: import("../api.js").Answer<Row>) => import("../state.js").Child} */
function lead(run, built) {
  const best = fastest(run);
  const algorithm = run.result.length > 1 ? `${best.algorithm}, the fastest of ${run.result.length}` : best.algorithm;
  return section(
    headline(best),
    paragraph(distanceToBound(best), `The algorithm is ${algorithm}.`),
    numbers({
      ...timesOf(best),
      "Lower bound": best.bound_us > 0 && `${shown(best.bound_us)} µs`,
      "Cost": built.result.cost > 0 && shown(built.result.cost),
    }),
    notes(
      run.notes,
      built.notes.filter((it) => it.includes("cost")),
    ),
  );
}

/**
 * @param {Context} context
 * @param {Row} options Of `run`, for one size.
 * @param {Row[]} faults
 */
async function lookInside({ ask, show, width }, options, faults) {
  // The plots of queues have columns of their own.
  const isHalved = width > TWO_COLUMNS && options.fidelity !== "packets";
  const run = await ask("run", { ...options, explain: true }, { width: isHalved ? (width - GAP) / 2 : width });
  const [best, levels] = [fastest(run), run.figures.filter(({ hotspots }) => hotspots.length > 0)];
  show({ loads: loads(levels, faults), queues: queues(best, run.figures.at(-1)), why: why(best.explanation) });
  return run;
}

/**
 * @param {Context} context
 * @param {Row} options Of `run`, for several sizes.
 * @param {string[]} known The notes that are shown elsewhere.
 */
async function drawCurves({ ask, show, offer, width }, options, known) {
  /** @type {string[]} */
  const points = [];
  /** @param {string} point */
  const interim = (point) => {
    points.push(point);
    if (state.stage === "working") show({ curves: curvesSoFar(points) });
  };
  const run = await ask("run", options, { width, interim });
  offer({ "table.csv": run.csv, "plot.svg": run.figures[0]?.svg });
  show({ curves: curves(run, known) });
  return run;
}

/** @param {Context} context */
async function answer(context) {
  const { ask, show, offer, values } = context;
  const { machine, spec, text } = await survey(context);
  offer({ "system.toml": text });

  const [schedule] = await stored(values, "schedule");
  const proofs = schedule ? [await ask("verify", { schedule }).catch(blaming(() => "schedule"))] : [];
  if (proofs.some((it) => !it.result.correct)) return show({ lead: proofs.map(verdict), again: takeAway(proofs, []) });
  show({ proof: proofs.map(verdict) });

  // The time alone is quick, and is shown before the work of explaining it begins.
  const call = callOptions(values, spec);
  const one = { ...machine, ...call.one, schedule };
  const [timed, built] = await Promise.all([ask("run", one), ask("describe", machine)]);
  const [best, faults] = [fastest(timed), spec.fault ?? []];
  offer({ pin: pinOf(values, nameOf(machine, faults), best, built.result.cost) });
  show({ lead: lead(timed, built), pins: () => pins(best.time_us) });

  const inside = lookInside(context, one, faults);
  const drawn = drawCurves(context, { ...machine, ...call.curves, schedule }, timed.notes).catch(
    blaming(() => call.curvesField),
  );
  await sideBySide(
    inside.then((run) => show({ lead: lead(run, built) })),
    drawn,
  );
  show({ again: takeAway([...proofs, await inside, await drawn, built], ["system.toml", "table.csv", "plot.svg"]) });
}

/** @type {import("../work.js").View<Surveyed>} */
export const explore = {
  name: "explore",
  parts: ["pins", "proof", "loads", "queues", "curves", "why", "again"],
  answer,
  form(values, surveyed) {
    const spec = surveyed?.spec ?? {};
    const groups = [callFields, packetFields, levelFields, faultFields, otherFields].map((it) => it(values, spec));
    return html`${originFields(values, surveyed)}${slots(groups)}`;
  },
  take(uploads) {
    const path = uploads.length === 1 ? (uploads[0]?.path ?? "") : "";
    if (/\.(toml|ya?ml)$/i.test(path)) return takeSystem(uploads);
    return /\.xml$/i.test(path) ? takeSchedule(uploads) : undefined;
  },
};
