// What the user has asked. It lives in the address, and the texts of files in the browser's own store.

import { Refusal, admit } from "./api.js";

/**
 * @typedef {Record<string, string>} Values Of one view's fields.
 * @typedef {{ view: string, changed: string, values: Record<string, Values> }} State
 */

/** @returns {State} */
export function current() {
  const pairs = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, Values>} */
  const values = Object.create(null);
  for (const [path, value] of pairs) {
    const [, view, key] = /^(\w+)\/(.+)$/s.exec(path) ?? [];
    if (view && key) (values[view] ??= Object.create(null))[key] = value;
  }
  return { view: pairs.get("view") ?? "explore", changed: pairs.get("changed") ?? "", values };
}

/**
 * Shows `view` with `values`, as a new entry of the history.
 * @param {string} view
 * @param {Values} values
 * @param {string} changed The field that a refusal is most likely about.
 */
export function go(view, values, changed = "") {
  const pairs = Object.entries({ ...current().values, [view]: values }).flatMap(([name, own]) =>
    Object.entries(own).map(([key, value]) => [`${name}/${key}`, value]),
  );
  location.hash = new URLSearchParams(
    [["view", view], ["changed", changed], ...pairs].filter((pair) => pair[1]),
  ).toString();
}

/**
 * Changes fields of the view that is shown. The first is taken for the cause of a refusal.
 * @param {Values} changes
 */
export function change(changes) {
  const { view, values } = current();
  go(view, { ...values[view], ...changes }, Object.keys(changes)[0]);
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Older sets of files go, unless the address or a pin names them. */
const MOST_STORED = 40;

const opening = indexedDB.open("collsim");
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = settled(opening);

/**
 * @param {import("./api.js").Text[]} files
 * @returns {Promise<string>} What a field holds in their place.
 */
export async function store(files) {
  const [key, shelf] = [
    `${Date.now()}-${crypto.randomUUID()}`,
    (await database).transaction("files", "readwrite").objectStore("files"),
  ];
  shelf.put(files, key);
  const isInUse = (/** @type {IDBValidKey} */ old) =>
    [location.hash, localStorage.getItem("pins")].join().includes(String(old));
  (await settled(shelf.getAllKeys()))
    .slice(0, -MOST_STORED)
    .filter((old) => !isInUse(old))
    .forEach((old) => shelf.delete(old));
  return key;
}

/**
 * @param {string | undefined} key
 * @returns {Promise<import("./api.js").Text[]>}
 */
export async function stored(key) {
  const files = key ? await settled((await database).transaction("files").objectStore("files").get(key)) : [];
  if (!files) throw new Refusal({ text: "This address names files that this browser does not have. Give them again." });
  return files;
}

/**
 * @param {File[]} files
 * @param {string} key Their field.
 * @returns {Promise<import("./api.js").Text[]>}
 */
export async function texts(files, key) {
  admit(
    files.reduce((sum, file) => sum + file.size, 0),
    key,
  );
  /** @param {File} file Unlike its own `text()`, a reader heeds a byte-order mark. */
  const read = (file) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: file.name, text: reader.result });
      reader.onerror = () =>
        reject(new Refusal({ text: `Cannot read ${file.name}. If it is a folder, give its files.`, key }));
      reader.readAsText(file);
    });
  return Promise.all(files.map(read));
}
