// Requests of the library. The server knows nothing of views.

/**
 * @typedef {{ name: string, text: string }} Text
 * @typedef {{ name: string, key: string, load: number, points: [number, number][] }} Hotspot
 * @typedef {{ title: string, svg: string, size: [number, number], hotspots: Hotspot[] }} Figure
 * @typedef {Record<string, any>} Row As `--format json` prints it.
 * @typedef {(activity: string, share: number) => void} Progress
 */

/**
 * @template T
 * @typedef {object} Answer
 * @property {T} result
 * @property {string} text
 * @property {string} csv
 * @property {Figure[]} figures
 * @property {string[]} notes
 * @property {string} shell
 * @property {string} python
 */

export const LARGEST_MIB = 32;
/** Answers, and the characters of their requests. */
const MOST_KEPT = /** @type {const} */ ([64, 2 ** 27]);

/** In the library's words. `key` is the option at fault, if it knows. */
export class Refusal extends Error {
  /** @param {{ text: string, key?: string | null }} fields */
  constructor({ text, key }) {
    super(text);
    this.key = key ?? null;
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
 * @param {AbortSignal} signal
 * @param {Progress} progress
 * @returns {Promise<Answer<any>>}
 */
export async function call(request, signal, progress) {
  const body = JSON.stringify(request);
  const answer = kept.get(body) ?? (await fetched(body, signal, progress));
  kept.delete(body);
  kept.set(body, answer);
  let length = 0;
  for (const [age, old] of [...kept.keys()].reverse().entries()) {
    length += old.length;
    if (age >= MOST_KEPT[0] || length > MOST_KEPT[1]) kept.delete(old);
  }
  signal.throwIfAborted();
  return answer;
}

/**
 * @param {string} body
 * @param {AbortSignal} signal
 * @param {Progress} progress
 */
async function fetched(body, signal, progress) {
  const gone = () =>
    new Refusal({ text: "The server does not answer. Start `collsim serve`, and open its new address." });
  admit(new Blob([body]).size, "files");
  const response = await fetch(new URL("call", import.meta.url), { method: "POST", body, signal }).catch(() => null);
  signal.throwIfAborted();
  if (!response?.body || response.status === 403) throw gone();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value } = await reader.read();
    if (value === undefined) throw gone();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.error) throw new Refusal(message.error);
      if (message.answer) return message.answer;
      progress(message.progress.activity, message.progress.share);
    }
  }
}
