// Requests of the library. The server knows nothing of views.

/**
 * @typedef {{ name: string, text: string }} Text
 * @typedef {{ name: string, key: string, load: number, points: [number, number][] }} Hotspot
 * @typedef {{ title: string, svg: string, size: [number, number], hotspots: Hotspot[] }} Figure
 * @typedef {Record<string, any>} Row As `--format json` prints it.
 *
 * @typedef {object} Listener
 * @property {(progress: { activity: string, share: number }) => void} [progress]
 * @property {(text: string) => void} [interim] Gets each of several results, in words, as soon as it is known.
 *
 * @typedef {(command: string, options: Row, wishes?: { width?: number } & Listener) => Promise<Answer<any>>} Ask
 *   Figures are drawn only if they are given a width.
 */

/**
 * @template T
 * @typedef {object} Answer
 * @property {T} result
 * @property {string} text
 * @property {string} csv
 * @property {Figure[]} figures
 * @property {string[]} plots As SVG, of a result whose pictures have one width only.
 * @property {string[]} notes
 * @property {string} shell
 * @property {string} python
 */

export const LARGEST_MIB = 32;
/** Answers, and the characters of their requests. */
const MOST_KEPT = /** @type {const} */ ([64, 2 ** 27]);

/** Why there is no answer. `key` is the option or the field at fault, if that is known. */
export class Refusal extends Error {
  /** @param {{ text: string, key?: string | null, file?: string | null, line?: number | null }} fields */
  constructor({ text, key = null, file = null, line = null }) {
    super(text.startsWith(`${key}: `) ? text.slice(`${key}: `.length) : text);
    this.key = key;
    this.file = file;
    this.line = line;
  }
}

/**
 * @param {number} bytes
 * @param {string} key The field that they come from.
 */
export function admit(bytes, key) {
  const text = `The files pass the page's limit of ${LARGEST_MIB} MiB. Use the command line.`;
  if (bytes > LARGEST_MIB * 2 ** 20) throw new Refusal({ text, key });
}

/** @type {Map<string, Answer<any>>} */
const kept = new Map();

/**
 * @param {{ command: string, options: Row, width?: number }} request
 * @param {AbortSignal} [signal]
 * @param {Listener} listener
 * @returns {Promise<Answer<any>>}
 */
export async function call(request, signal, listener = {}) {
  const body = JSON.stringify(request);
  const answer = kept.get(body) ?? (await fetched(body, signal, listener));
  kept.delete(body);
  kept.set(body, answer);
  let length = 0;
  for (const [age, old] of [...kept.keys()].reverse().entries()) {
    length += old.length;
    if (age >= MOST_KEPT[0] || length > MOST_KEPT[1]) kept.delete(old);
  }
  signal?.throwIfAborted();
  return answer;
}

/**
 * @param {string} body
 * @param {AbortSignal | undefined} signal
 * @param {Listener} listener
 */
async function fetched(body, signal, listener) {
  const gone = () => new Error("The server does not answer. Start `collsim serve`, and open its new address.");
  admit(new Blob([body]).size, "files");
  const response = await fetch(new URL("call", import.meta.url), { method: "POST", body, signal }).catch(() => null);
  signal?.throwIfAborted();
  if (!response?.body || response.status === 403) throw gone();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw gone();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.error) throw new Refusal(message.error);
      if (message.answer) return message.answer;
      if (message.progress) listener.progress?.(message.progress);
      if (message.interim) listener.interim?.(message.interim);
    }
  }
}
