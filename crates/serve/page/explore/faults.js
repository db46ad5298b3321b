// Faults, each as the keys of a system's `[[fault]]`, and the links that they act on.

/**
 * @typedef {import("../api.js").Row} Row
 * @typedef {import("../api.js").Hotspot} Hotspot
 */

const EFFECT_KEYS = ["bandwidth_factor", "down"];

/**
 * @param {string} text From the address, where anything may stand. What is no list becomes a fault that is refused.
 * @returns {Row[]}
 */
export function parseFaults(text) {
  try {
    return [...JSON.parse(text)].map((fault) => ({ ...fault }));
  } catch {
    return [{ unreadable: text }];
  }
}

/** @param {Row} fault */
export const inWords = (fault) =>
  Object.entries(fault)
    .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
    .join(", ");

/** @param {Row[]} faults */
export const asSetting = (faults) => `fault=[${faults.map((fault) => `{${inWords(fault)}}`).join(", ")}]`;

/**
 * The keys that make a fault of `link`.
 * @param {Hotspot} link
 * @returns {Row}
 */
function targetOf({ key }) {
  const pairs = [...key.matchAll(/(\w+)=("(?:[^"\\]|\\.)*"|\[.*?\]|\d+)/g)];
  return Object.fromEntries(pairs.map(([, name, value = ""]) => [name, JSON.parse(value)]));
}

/** @param {Hotspot} link */
const ranksOf = ({ name }) => [...name.matchAll(/rank (\d+)/g)].map(([, rank]) => Number(rank));

/** @type {(fault: Row, target: Row) => boolean} */
const isInPlane = (fault, { level, group = 0, port = 0 }) =>
  fault.level === level && (fault.group ?? 0) === group && (fault.port ?? port) === port;

/** @type {(fault: Row, link: Hotspot) => boolean} Whether it is a fault of this link alone, however that is written. */
function isOf(fault, link) {
  const target = targetOf(link);
  const ends = fault.level === undefined ? ranksOf(link) : isInPlane(fault, target) ? target.link : [];
  return Array.isArray(fault.link) && fault.link.every((end) => ends.includes(end));
}

/** @type {(fault: Row, link: Hotspot) => boolean} Whether it is a fault of a rank or a member at one of its ends. */
function isAtEnd(fault, link) {
  const target = targetOf(link);
  return ranksOf(link).includes(fault.rank) || (isInPlane(fault, target) && target.link.includes(fault.member));
}

/**
 * The share of its rate that `faults` leave to `link`.
 * @param {Hotspot} link
 * @param {Row[]} faults
 */
export const speedOf = (link, faults) =>
  faults
    .filter((fault) => isOf(fault, link) || isAtEnd(fault, link))
    .reduce((speed, fault) => speed * (fault.down ? 0 : (fault.bandwidth_factor ?? 1)), 1);

/**
 * With `effect` on `link` in place of what was wrong with it before.
 * @param {Row[]} faults
 * @param {Hotspot} link
 * @param {Row | null} effect
 */
export function withEffect(faults, link, effect) {
  const earlier = Object.entries(faults.find((fault) => isOf(fault, link)) ?? targetOf(link));
  const target = Object.fromEntries(earlier.filter(([key]) => !EFFECT_KEYS.includes(key)));
  return [...faults.filter((fault) => !isOf(fault, link)), ...(effect ? [{ ...target, ...effect }] : [])];
}
