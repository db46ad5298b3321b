// The user's files. Their texts are kept in the browser's own store, and the address has a key in their place.

import { Refusal, admit } from "./api.js";

/**
 * @typedef {import("./api.js").Text} Text
 * @typedef {{ path: string, file: File }} Upload Its path starts with the folder that was given, if one was.
 */

/** Older sets of files go, unless the address or a pin names them. */
const MOST_STORED = 40;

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

const opening = indexedDB.open("collsim");
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = settled(opening);

/**
 * @param {Text[]} files
 * @returns {Promise<string>} What a field holds in their place.
 */
export async function store(files) {
  const key = `${Date.now()}-${crypto.randomUUID()}`;
  const shelf = (await database).transaction("files", "readwrite").objectStore("files");
  shelf.put(files, key);
  const inUse = [location.hash, ...Object.values(localStorage)].join();
  const older = (await settled(shelf.getAllKeys())).slice(0, -MOST_STORED);
  older.filter((old) => !inUse.includes(String(old))).forEach((old) => shelf.delete(old));
  return key;
}

/**
 * @param {import("./address.js").Values} values
 * @param {string} field
 * @returns {Promise<Text[]>}
 */
export async function stored(values, field) {
  const key = values[field];
  const files = key ? await settled((await database).transaction("files").objectStore("files").get(key)) : [];
  if (files) return files;
  throw new Refusal({ text: "This address names files that this browser does not have. Give them again.", key: field });
}

/**
 * @param {Upload[]} uploads
 * @param {string} key Their field.
 * @returns {Promise<Text[]>}
 */
export async function texts(uploads, key) {
  if (uploads.length === 0) throw new Refusal({ text: "There is no file in that folder.", key });
  admit(
    uploads.reduce((sum, { file }) => sum + file.size, 0),
    key,
  );
  /** @param {Upload} upload Unlike a file's own `text()`, a reader heeds a byte-order mark. */
  const read = ({ path, file }) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: path, text: reader.result });
      reader.onerror = () => reject(new Refusal({ text: `Cannot read ${path}.`, key }));
      reader.readAsText(file);
    });
  return Promise.all(uploads.map(read));
}

/** @param {Upload[]} uploads As on the command line, a folder's hidden files are left out. */
const inOrder = (uploads) =>
  uploads.filter(({ path }) => !path.includes("/.")).sort((a, b) => a.path.localeCompare(b.path));

/** @param {HTMLInputElement} input */
export const chosen = (input) =>
  inOrder([...(input.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file })));

/** @param {DataTransfer} transfer */
export async function dropped(transfer) {
  /** @param {DataTransferItem} item */
  const uploads = (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesAt(entry) : file ? [{ path: file.name, file }] : [];
  };
  return inOrder((await Promise.all([...transfer.items].map(uploads))).flat());
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Upload[]>}
 */
async function filesAt(entry) {
  if (entry.isFile) {
    const file = await new Promise((...settle) => /** @type {FileSystemFileEntry} */ (entry).file(...settle));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length > 0;) {
    found.push(...(await Promise.all(batch.map(filesAt))).flat());
  }
  return found;
}
