// What a run shows beside its time.

import { bytes, counted, duration, hint, notes, paragraph, picture, section, shown, table } from "../parts.js";

/**
 * @typedef {import("../api.js").Row} Row
 * @typedef {import("../api.js").Figure} Figure
 */

const MOST_WHAT_IFS = 5;

/** @param {import("../api.js").Answer<Row>} proof */
export const verdict = (proof) => section(`${proof.result.correct ? "✓" : "✗"} ${proof.text}`, notes(proof.notes));

/** @param {Row} prediction A row of `run`. What sets its bound is known once it is explained. */
export function distanceToBound({ time_us, bound_us, explanation }) {
  const cause = explanation?.bottleneck ? `, which comes from ${explanation.bottleneck}` : "";
  return (
    bound_us > 0 && `That is ${(time_us / bound_us).toFixed(2)} times the lower bound of ${duration(bound_us)}${cause}.`
  );
}

/** @param {Row} explanation */
export function why({ parts, what_if: whatIfs, critical_link: link }) {
  /** @param {Row} it */
  const portion = (it) => ({ "part of the critical path": it.name, "time, µs": it.time_us, "%": it.share_pct });
  /** @param {Row} it */
  const whatIf = (it) => ({ "what if": `${it.change} ${it.key}`, "time, µs": it.time_us, "saves, %": it.saving_pct });
  const [best] = whatIfs;
  return section(
    "Why it takes that long",
    paragraph(
      best?.saving_pct > 0 &&
        `It would help most to ${best.change} ${best.key}, which saves ${shown(best.saving_pct)}%.`,
      link &&
        `The critical path spends ${shown(link.share_pct)}% of its time on the link ${link.name.replace("->", "to")}.`,
    ),
    table("the critical path", parts.map(portion)),
    table("changes", whatIfs.slice(0, MOST_WHAT_IFS).map(whatIf)),
  );
}

/**
 * @param {Row} prediction An explained row of `run`.
 * @param {Figure | undefined} figure
 */
export function queues({ packets, resent_pct, explanation }, figure) {
  if (!explanation.queues) return false;
  const { ports, message_times: times, ...signals } = explanation.queues;
  /** @param {Row} it */
  const port = (it) => ({
    "port": it.link.replace("->", "to"),
    "deepest queue, KiB": it.deepest_queue_bytes / 1024,
    "mean, KiB": it.mean_queue_bytes / 1024,
    ...Object.fromEntries(["marks", "trims", "drops", "pauses"].map((key) => [key, signals[key] ? it[key] : null])),
  });
  const [worst] = ports;
  return section(
    "Queues",
    paragraph(
      worst ? `The worst queue holds up to ${bytes(worst.deepest_queue_bytes)}.` : "No queue formed.",
      `The call has ${counted(packets, "packet")}, and sending some again added ${shown(resent_pct)}% to them.`,
      `Half of the messages took up to ${duration(times.median_us)}, and the slowest took ${duration(times.longest_us)}.`,
    ),
    figure && picture(figure),
    table("ports", ports.map(port)),
  );
}

/** @param {Row[]} rows Of `run`, which marks the best only where several algorithms ran. */
function winners(rows) {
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
  return rows.some((it) => it.best) && table("winners", [...new Set(rows.map((it) => it.size_bytes))].map(contest));
}

/** @param {string[]} points Each in words. */
export const curvesSoFar = (points) =>
  section(
    "Against size",
    hint("The curves are drawn when all their points are known. These are the points so far."),
    table(
      "points",
      points.map((point) => ({ point })),
    ),
  );

/**
 * @param {import("../api.js").Answer<Row[]>} answer
 * @param {string[]} known The notes that are shown elsewhere.
 */
export const curves = (answer, known) =>
  section(
    "Against size",
    answer.figures.map((figure) => picture(figure)),
    winners(answer.result),
    notes(answer.notes.filter((it) => !known.includes(it))),
  );
