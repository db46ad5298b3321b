// The controls of a form. Each is drawn from its value, and is never replaced while its view is shown.

import { change } from "./address.js";
import { chosen } from "./files.js";
import { html, live, nothing } from "./lit.js";
import { refuse } from "./refusals.js";
import { state, update } from "./state.js";

/**
 * @typedef {import("./state.js").Child} Child
 * @typedef {import("./state.js").Template} Template
 *
 * @typedef {object} Field
 * @property {string} name Its key in the address.
 * @property {string} label
 * @property {string} [value]
 * @property {string} [placeholder] What holds while it is empty.
 * @property {boolean} [isWide]
 * @property {(value: string) => void} [commit] By default the value goes into the address.
 *
 * @typedef {string | [value: string, label: string]} Choice
 */

/**
 * What is left out keeps its place, so that its neighbours keep their elements.
 * @param {(Child | Child[])[]} children
 * @returns {unknown[]}
 */
export const slots = (children) => children.map((it) => (Array.isArray(it) ? slots(it) : it || nothing));

/** @param {string} name */
const isRefused = (name) => state.refusal?.key === name;

/** @param {string} name */
const complaint = (name) =>
  isRefused(name) ? html`<p class="error wide" id="error" role="alert">${state.refusal?.message}</p>` : nothing;

/** @type {(field: Field, control: Template) => Template} */
const labelled = ({ name, label, isWide }, control) =>
  html`<div class=${isWide ? "field wide" : "field"}>
    <label id="label:${name}" for="field:${name}">${label}</label>${control}${complaint(name)}
  </div>`;

/** @typedef {Event & { target: HTMLInputElement }} Edit */

/** @param {Field} field */
function wiring({ name, value = "", commit = (text) => change({ [name]: text }) }) {
  /** @param {string} text */
  const enter = (text) => {
    update({ draft: null });
    commit(text.trim());
  };
  return {
    id: `field:${name}`,
    text: state.draft?.name === name ? state.draft.text : value,
    invalid: isRefused(name) ? "true" : nothing,
    described: isRefused(name) ? "error" : nothing,
    onInput: (/** @type {Edit} */ { target: { value: text } }) =>
      update({ draft: text === value ? null : { name, text, enter: () => enter(text) } }),
    onChange: (/** @type {Edit} */ { target }) => enter(target.value),
  };
}

/**
 * Without a label beside it, for a table.
 * @param {Field} field
 */
export function bareInput(field) {
  const { id, text, invalid, described, onInput, onChange } = wiring(field);
  return html`<input
    id=${id}
    name=${field.name}
    aria-label=${field.label}
    aria-invalid=${invalid}
    aria-describedby=${described}
    placeholder=${field.placeholder ?? nothing}
    spellcheck="false"
    .value=${live(text)}
    @input=${onInput}
    @change=${onChange}
  />`;
}

/** @param {Field} field */
export const input = (field) => labelled(field, bareInput(field));

/** @param {Field} field */
export function textArea(field) {
  const { id, text, invalid, described, onInput, onChange } = wiring(field);
  const control = html`<textarea
    id=${id}
    name=${field.name}
    aria-invalid=${invalid}
    aria-describedby=${described}
    placeholder=${field.placeholder ?? nothing}
    rows="3"
    spellcheck="false"
    .value=${live(text)}
    @input=${onInput}
    @change=${onChange}
  ></textarea>`;
  return labelled({ ...field, isWide: true }, control);
}

/**
 * @param {Field} field Its placeholder is the first choice.
 * @param {Choice[]} choices A value that is not among them is shown too.
 */
export function select(field, choices) {
  const { id, text, invalid, described, onChange } = wiring(field);
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  if (field.placeholder) pairs.unshift(["", field.placeholder]);
  if (!pairs.some(([value]) => value === text)) pairs.push([text, text]);
  const options = pairs.map(
    ([value, label]) => html`<option value=${value} .selected=${live(value === text)}>${label}</option>`,
  );
  const control = html`<select
    id=${id}
    name=${field.name}
    aria-invalid=${invalid}
    aria-describedby=${described}
    @change=${onChange}
  >
    ${options}
  </select>`;
  return labelled(field, control);
}

/**
 * @param {Field & { takes?: "files" | "folder" }} field It takes one file by default.
 * @param {(uploads: import("./files.js").Upload[]) => Promise<void>} take
 */
export function upload(field, take) {
  const { id, invalid, described } = wiring(field);
  const onChange = (/** @type {Edit} */ { target }) => {
    take(chosen(target)).catch(refuse);
    // Or else the same file, once edited, could not be chosen again.
    target.value = "";
  };
  const control = html`<input
    type="file"
    id=${id}
    name=${field.name}
    aria-invalid=${invalid}
    aria-describedby=${described}
    ?multiple=${field.takes === "files"}
    ?webkitdirectory=${field.takes === "folder"}
    @change=${onChange}
  />`;
  return labelled({ ...field, isWide: true }, control);
}

/**
 * @param {string} label
 * @param {boolean} isChecked
 * @param {() => void} toggle
 */
export const checkbox = (label, isChecked, toggle) =>
  html`<label class="check"><input type="checkbox" .checked=${live(isChecked)} @change=${toggle} />${label}</label>`;

/**
 * @param {string} text
 * @param {() => unknown} action
 * @param {boolean} [isPressed] Of one among several, of which one is chosen.
 */
export const button = (text, action, isPressed) =>
  html`<button type="button" aria-pressed=${isPressed ?? nothing} @click=${() => action()}>${text}</button>`;

/**
 * @param {string} legend
 * @param {...(Child | Child[])} fields
 */
export const group = (legend, ...fields) =>
  html`<fieldset>
    <legend>${legend}</legend>
    ${slots(fields)}
  </fieldset>`;

/**
 * Things that can be removed, one by one.
 * @param {{ name: string, label: string, verb: string }} field
 * @param {string[]} items
 * @param {(at: number) => void} remove
 */
export function removables({ name, label, verb }, items, remove) {
  /** @type {(item: string, at: number) => Template} */
  const line = (item, at) => {
    const action = () => {
      remove(at);
      // The last button goes with its line.
      if (at === items.length - 1) document.getElementById(`field:${name}`)?.focus({ preventScroll: true });
    };
    return html`<li>
      <span id="${name}:${at}">${item}</span
      ><button type="button" aria-describedby="${name}:${at}" @click=${action}>${verb}</button>
    </li>`;
  };
  return html`<span id="label:${name}" hidden>${label}</span>
    <ul class="removables wide" id="field:${name}" aria-label=${label} tabindex="-1">
      ${items.map(line)}
    </ul>
    ${complaint(name)}`;
}

/**
 * Makes the fields of a form whose values are `values`.
 * @param {import("./address.js").Values} values
 * @returns {(name: string, label: string, more?: Partial<Field>) => Field}
 */
export const fieldsOf = (values) => (name, label, more) => ({ name, label, value: values[name], ...more });
