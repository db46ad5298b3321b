// A system, changes to it, and what a collective then takes.

import { button, group, hint, input, labelled, row, select, upload } from "./dom.js";
import { faultsIn, loads } from "./links.js";
import { interval, notes, numbers, picture, section, shown, table, takeAway } from "./parts.js";
import { pins } from "./pins.js";
import { scheduleField, verdict, winners } from "./schedules.js";
import { change, go, stored } from "./state.js";
import { COLLECTIVES, names } from "./view.js";

/**
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./state.js").Values} Values
 */

const TOPOLOGIES = ["ring", "mesh", "torus", "switch", "full", "dragonfly"];
const ROUTINGS = ["fixed", "ecmp", "spray", "adaptive", "valiant"];
/** @type {[string, string][]} */
const CONTESTS = [
  ["", "the system's"],
  ["all", "the best of all"],
  ["nccl,nccl-ring,nccl-tree", "NCCL's choice, ring or tree"],
];
const DEFAULTS = { system: "sip6", size: "64KiB", sizes: "1KiB..16MiB" };

/**
 * The options that give the explored system. A field with a dot in its name is a key of that.
 * @param {Values} values
 * @param {Row[]} own The faults that its file has.
 */
async function options(values, own = []) {
  /** @type {(pair: [string, string]) => string} */
  const setting = ([key, value]) =>
    `${key}=${key.endsWith(".shape") ? `[${value.split(/[\sx×,[\]]+/).filter(Boolean)}]` : value}`;
  const inFile = own.map((fault) =>
    Object.entries(fault)
      .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
      .join(", "),
  );
  const faults =
    faultsIn(values).length > 0
      ? [`fault=[${[...inFile, ...faultsIn(values)].map((it) => `{${it}}`).join(", ")}]`]
      : [];
  const more = (values.set ?? "").split("\n").filter((line) => line.trim());
  return {
    system: (await stored(values.file))[0] ?? values.system ?? DEFAULTS.system,
    set: [
      ...Object.entries(values)
        .filter(([key]) => key.includes("."))
        .map(setting),
      ...more,
      ...faults,
    ],
  };
}

/**
 * As the user has left it, with the faults of its file too.
 * @param {import("./view.js").Context} context
 * @param {Values} values
 */
export async function explored({ ask }, values) {
  return options(values, (await ask("show", { system: (await options(values)).system })).result.fault);
}

/** @type {(level: Row, at: number, values: Values) => HTMLElement} */
function levelFields(level, at, values) {
  /** @param {string} key */
  const own = (key) => /** @type {const} */ ([`${level.name}.${key}`, values[`${level.name}.${key}`]]);
  /** @type {(label: string, key: string, given?: unknown) => HTMLElement} */
  const text = (label, key, given = level[key]) => {
    const [name, value] = own(key);
    return labelled(
      label,
      input(name, value ?? (typeof given === "object" ? JSON.stringify(given) : String(given ?? ""))),
    );
  };
  /** @type {(label: string, key: string, choices: string[]) => HTMLElement} */
  const choice = (label, key, choices) => labelled(label, select(own(key)[0], own(key)[1] ?? level[key], choices));
  return group(
    `Level ${level.name}`,
    [choice("Topology", "topology", TOPOLOGIES), text("Shape", "shape", level.shape.join(" x "))],
    [text("Link bandwidth", "bandwidth"), text("Link latency", "latency")],
    [choice("Routing", "routing", ROUTINGS), at > 0 && text("Ports a member", "ports")],
    [text("Link cost", "link_cost"), text("Switch port cost", "port_cost")],
  );
}

/** @param {Values} values */
function faultFields(values) {
  const faults = faultsIn(values);
  /** @type {(fault: string, at: number) => HTMLElement} */
  const line = (fault, at) =>
    row(
      fault,
      button("Mend", () => change({ fault: faults.toSpliced(at, 1).join("\n") }), `mend:${at}`),
    );
  const list = row(faults.length > 0 ? faults.map(line) : hint("None. Click a link to add one."));
  return group("Faults", Object.assign(list, { id: "field:fault", className: "wide" }));
}

/** @param {Row} explanation */
function why(explanation) {
  /** @param {Row} it */
  const portion = (it) => ({ "part of the critical path": it.name, "time, µs": it.time_us, "%": it.share_pct });
  /** @param {Row} it */
  const whatIf = (it) => ({ "what if": `${it.change} ${it.key}`, "time, µs": it.time_us, "saves, %": it.saving_pct });
  const link = explanation.critical_link;
  return section(
    "Why",
    link && hint(`The critical path spends most on the link ${link.name}: ${shown(link.share_pct)}%.`),
    table(explanation.parts.map(portion)),
    table(explanation.what_if.slice(0, 5).map(whatIf)),
  );
}

/** @type {import("./view.js").View} */
export async function explore(context) {
  const { ask, width, values } = context;
  const { system: name, size, sizes, collective, algorithm, file } = /** @type {Values} */ ({ ...DEFAULTS, ...values });
  const [systems, algorithms] = [await names(context, "systems", "examples"), await names(context, "algorithms")];
  /** @type {(key: string) => (value: string) => void} */
  const restart = (key) => (value) =>
    go(
      "explore",
      { [key]: value, size: values.size ?? "", sizes: values.sizes ?? "", schedule: values.schedule ?? "" },
      key,
    );
  /** @type {(levels: Row[], own?: string) => void} */
  const form = (levels, own) =>
    context.form(
      group(
        "System",
        labelled("Start from", select("system", own ?? name, systems, restart("system")), true),
        labelled("Or a system file", upload("file", restart("file")), true),
      ),
      group(
        "Call",
        labelled("Collective", select("collective", collective, [["", "the system's"], ...COLLECTIVES])),
        labelled("Algorithm", select("algorithm", algorithm, [...CONTESTS, ...algorithms])),
        [labelled("Size", input("size", size)), labelled("Sizes of the curves", input("sizes", sizes))],
        scheduleField(values),
      ),
      levels.map((level, at) => levelFields(level, at, values)),
      faultFields(values),
      group(
        "Other keys",
        labelled("One KEY=VALUE a line, as for --set", input("set", values.set, "NCCL_ALGO=Tree", "textarea"), true),
      ),
    );
  /** @param {unknown} error */
  const bare = (error) => (form([]), Promise.reject(error));
  const [upper] = await stored(file).catch(bare);
  form((await ask("show", { system: upper ?? name }).catch(bare)).result.level, upper?.name);

  const machine = await explored(context, values);
  const [schedule] = await stored(values.schedule);
  const proofs = schedule ? [await ask("verify", { schedule })] : [];
  const proofAlone = () => proofs.length > 0 && context.answer(proofs.map(verdict), takeAway(proofs, {}));
  if (proofs.some((it) => !it.result.correct)) return void proofAlone();
  const question = { ...machine, collective, algorithm, schedule };
  /** @type {(key: string) => (error: Error & { key?: string }) => never} */
  const blaming = (key) => (error) => {
    // The library blames all settings at once, and the field that was changed last is the better guess.
    throw Object.assign(error, { key: error.key === "size" ? key : error.key === "set" ? null : error.key });
  };
  const [one, curves, built, whole] = await Promise.all([
    ask("run", { ...question, size, explain: true }, width > 900 ? (width - 16) / 2 : width).catch(blaming("size")),
    ask("run", { ...question, size: sizes }, width).catch(blaming("sizes")),
    ask("describe", machine).catch(blaming("")),
    ask("show", machine).catch(blaming("")),
  ]).catch((error) => (proofAlone(), Promise.reject(error)));
  const best = one.result.findLast((/** @type {Row} */ it) => it.best !== false);
  const call = `${best.collective} of ${size} by ${best.algorithm}`;
  const design = [upper?.name ?? name, ...machine.set].join("; ");
  context.answer(
    proofs.map(verdict),
    section(
      `${call} on ${best.ranks} ranks, ${best.levels}`,
      numbers({
        [best.fidelity === "exact" ? "Time" : "Time, estimated"]: `${shown(best.time_us)} µs`,
        "Interval, for nine in ten": interval(best),
        "Bus bandwidth": `${shown(best.busbw_gb_s)} GB/s`,
        "Lower bound": `${shown(best.bound_us)} µs`,
        "Cost": built.result.cost > 0 && shown(built.result.cost),
      }),
      notes(one, { ...built, notes: built.notes.filter((it) => it.includes("cost")) }),
      pins({ values: { ...values }, design, call, time_us: best.time_us, cost: built.result.cost }),
    ),
    // Several algorithms start with a plot of their times.
    section("The load on each link", loads(one.figures.slice(one.result.length > 1 ? 1 : 0))),
    section(
      "Against size",
      curves.figures.map(picture),
      winners(curves.result),
      notes({ ...curves, notes: curves.notes.filter((it) => !one.notes.includes(it)) }),
    ),
    why(best.explanation),
    takeAway([...proofs, one, curves, built], {
      "system.toml": whole.text,
      "table.csv": curves.csv,
      "plot.svg": curves.figures[0]?.svg,
    }),
  );
}
