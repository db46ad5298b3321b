// Numbers as people type them. Each reader gives what the library takes, or says what to write instead.

import { Refusal } from "./api.js";

/** @typedef {(text: string, key: string) => string | number} Reader */

const MOST_COUNTED = 2 ** 32 - 1;

/** @type {(text: string, key: string, what: string) => never} */
const wrong = (text, key, what) => {
  throw new Refusal({ text: `“${text}” is not ${what}.`, key });
};

/**
 * With or without a unit. It loses the separators of its thousands.
 * @param {string} text
 */
export const quantity = (text) =>
  text.replace(/(?<![\d.,])[1-9]\d{0,2}(?:[,_'\s]\d{3})+(?![\d,])/g, (number) => number.replace(/\D/g, ""));

/**
 * @param {string} text Such as `1,024` or `8k`.
 * @param {number} kilo
 */
function scaled(text, kilo) {
  const [, digits, prefix] = /^(\d*\.?\d+(?:e\d+)?)\s*([km])?$/.exec(quantity(text).toLowerCase()) ?? [];
  return Number(digits) * (prefix === "m" ? kilo ** 2 : prefix === "k" ? kilo : 1);
}

/** @type {Reader} As with tokens and GPUs, `8k` is 8,192. */
export function count(text, key) {
  const number = scaled(text, 1024);
  if (number > MOST_COUNTED) wrong(text, key, `within the limit of ${MOST_COUNTED.toLocaleString("en")}`);
  return Number.isInteger(number) && number > 0 ? number : wrong(text, key, "a whole number above 0, such as 64 or 8k");
}

/** @type {Reader} */
export function amount(text, key) {
  const number = scaled(text.replace(/\p{Currency_Symbol}|%$/gu, "").trim(), 1000);
  return Number.isFinite(number) ? number : wrong(text, key, "a plain number, such as 400 or 1.5");
}

/** @type {Reader} */
export function shape(text, key) {
  const sides = text.split(/[\sx×*,[\]]+/i).filter(Boolean);
  const isShape = sides.length > 0 && sides.every((side) => /^[1-9]\d*$/.test(side));
  return isShape ? `[${sides}]` : wrong(text, key, "a shape, such as 16 or 4 x 4");
}

/** @type {Reader} The library would take a list, and give a time for each of its sizes. */
export const oneSize = (text, key) =>
  /,|\.\./.test(quantity(text)) ? wrong(text, key, "one size, such as 64 KiB or 1.5 MiB") : quantity(text);

/** @type {Reader} Nobody means a device's memory in bytes. */
export const memory = (text) => (/^[\d.]{1,5}$/.test(quantity(text)) ? `${quantity(text)} GiB` : quantity(text));

/**
 * The field `key`, or undefined if it is empty.
 * @param {import("./address.js").Values} values
 * @param {string} key
 * @param {Reader} reader
 */
export const read = (values, key, reader) => (values[key] ? reader(values[key], key) : undefined);
