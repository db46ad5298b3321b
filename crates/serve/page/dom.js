// Elements and fields. Text only ever becomes text nodes, so nothing that a user gives is read as markup.

import { change, store, texts } from "./state.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {...(Child | Child[])} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children.flat().filter((child) => typeof child === "string" || child instanceof Node));
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export const button = (label, onclick, id = `button:${label}`) =>
  element("button", { type: "button", id, onclick }, label);

/** @param {...(Child | Child[])} children */
export const row = (...children) => element("div", { className: "row" }, ...children);

/** @param {string} text */
export const hint = (text) => element("p", { className: "hint wide" }, text);

/**
 * @param {string} legend
 * @param {...(Child | Child[])} fields
 */
export const group = (legend, ...fields) => element("fieldset", {}, element("legend", {}, legend), ...fields);

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
 */
export function labelled(label, control, isWide = false) {
  control.id = `field:${control.name}`;
  return element(
    "div",
    { className: isWide ? "field wide" : "field" },
    element("label", { htmlFor: control.id }, label),
    control,
  );
}

/**
 * @param {string} name
 * @param {string | undefined} value
 * @param {"input" | "textarea"} tag
 */
export function input(name, value, placeholder = "", tag = "input") {
  const control = element(tag, { name, defaultValue: value ?? "", placeholder, spellcheck: false });
  control.onchange = () => change({ [name]: control.value.trim() });
  return control;
}

/**
 * @param {string} name
 * @param {string | undefined} value
 * @param {(string | [string, string])[]} choices Each a value, or a value and its label.
 * @param {import("./state.js").Values | ((value: string) => void)} then Other fields to change with it, or all that is to happen.
 */
export function select(name, value, choices, then = {}) {
  const options = choices.map((choice) =>
    typeof choice === "string" ? new Option(choice) : new Option(choice[1], choice[0]),
  );
  if (value && !options.some((option) => option.value === value)) options.push(new Option(value));
  const control = element("select", { name, value: "" }, options);
  control.selectedIndex = Math.max(
    0,
    options.findIndex((option) => option.value === value),
  );
  control.onchange = () =>
    typeof then === "function" ? then(control.value) : change({ [name]: control.value, ...then });
  return control;
}

/**
 * @param {string} name
 * @param {(key: string) => void} take Gets what the files are stored under.
 */
export function upload(name, take, multiple = false) {
  const control = element("input", { name, type: "file", multiple });
  control.onchange = () =>
    void texts([...(control.files ?? [])], name)
      .then(store)
      .then(take, refuse);
  return control;
}

/**
 * Shows `error` at the field that it names or else at the one that was `changed`, and failing both above the form.
 * @param {Error & { key?: string | null }} error
 */
export function refuse(error, changed = "") {
  const control = [error.key, changed].map((key) => document.getElementById(`field:${key}`)).find(Boolean);
  const message = element("p", { className: "error", id: "error", role: "alert" }, error.message);
  forgive();
  control?.setAttribute("aria-invalid", "true");
  control?.setAttribute("aria-describedby", "error");
  if (control) control.after(message);
  else document.forms[0]?.prepend(message);
  message.scrollIntoView({ block: "nearest" });
}

export function forgive() {
  document.getElementById("error")?.remove();
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

/**
 * Replaces what `parent` holds, and keeps the focus, with anything that is being typed there.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...children.filter((child) => child instanceof Node));
  const again = focused && document.getElementById(focused.id);
  const isTypedIn = focused instanceof HTMLInputElement || focused instanceof HTMLTextAreaElement;
  if (again && isTypedIn && focused.type !== "file" && focused.dataset.isTyped) {
    again.replaceWith(focused);
    focused.focus({ preventScroll: true });
  } else {
    again?.focus({ preventScroll: true });
  }
}

// A field that has been typed in, and not yet left or entered.
addEventListener("input", ({ target }) => target instanceof HTMLElement && (target.dataset.isTyped = "yes"));
addEventListener("change", ({ target }) => target instanceof HTMLElement && delete target.dataset.isTyped);
