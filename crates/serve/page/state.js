// All that the page shows beside the question. It is drawn from this, and nothing is kept in its elements.

/**
 * @typedef {import("./lit.js").TemplateResult} Template
 * @typedef {Template | string | false | null | undefined} Child
 * @typedef {{ content: Child | Child[] | (() => Child[]), isStale: boolean }} Part Of an answer.
 *
 * @typedef {object} State
 * @property {{ name: string, text: string, enter: () => void } | null} draft What is being typed, until its field is left or entered.
 * @property {any} facts What the view has learnt for its form.
 * @property {Record<string, Part>} parts
 * @property {{ message: string, key: string | null } | null} refusal With the field at fault, if there is one.
 * @property {"starting" | "working" | "cancelled" | "done"} stage
 * @property {{ activity: string, share: number } | null} progress
 */

/** @type {Readonly<State>} */
export let state = { draft: null, facts: null, parts: {}, refusal: null, stage: "starting", progress: null };

let draw = () => {};
let isDue = false;
let isPressed = false;

/** @param {Partial<State>} changes */
export function update(changes = {}) {
  state = { ...state, ...changes };
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    // What moves between a press and its release loses the click.
    if (!isPressed) draw();
  });
}

/** @param {() => void} action */
export function drawWith(action) {
  draw = action;
}

addEventListener("pointerdown", ({ target, button }) => {
  // A menu swallows the release.
  isPressed = button === 0 && target instanceof Element && target.closest("button, input, textarea, svg") !== null;
});

function release() {
  isPressed = false;
  update();
}

addEventListener("click", release);
// Not every press ends in a click, and the click comes after the release.
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => setTimeout(release));
