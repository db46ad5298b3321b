// The question that is asked. It lives in the address alone, so a reload and the back button lose nothing.

/** @typedef {Record<string, string>} Values Of one view's fields, by their names. An empty field has no entry. */

/** @returns {{ view: string, values: Record<string, Values> }} */
function parsed() {
  const pairs = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, Values>} */
  const values = Object.create(null);
  for (const [path, value] of pairs) {
    const [, view, key] = /^(\w+)\/(.+)$/s.exec(path) ?? [];
    if (view && key) (values[view] ??= Object.create(null))[key] = value;
  }
  return { view: pairs.get("view") ?? "explore", values };
}

export const currentView = () => parsed().view;

/** @returns {Values} */
export const valuesOf = (view = currentView()) => parsed().values[view] ?? {};

let followed = "";
let follower = () => {};

/** @param {() => void} action Is called at once, and whenever the question changes. */
export function follow(action) {
  follower = () => {
    followed = location.hash;
    action();
  };
  addEventListener("hashchange", () => location.hash === followed || follower());
  follower();
}

/**
 * Shows `view` with `values`, as a new entry of the history.
 * @param {string} view
 * @param {Values} values
 */
export function go(view, values = valuesOf(view)) {
  const pairs = Object.entries({ ...parsed().values, [view]: values }).flatMap(([name, own]) =>
    Object.entries(own).map(([key, value]) => [`${name}/${key}`, value]),
  );
  location.hash = new URLSearchParams([["view", view], ...pairs].filter((pair) => pair[1])).toString();
  // The browser's event comes later than the click that made a field lose its focus.
  follower();
}

/** @param {Values} changes */
export const change = (changes, view = currentView()) => go(view, { ...valuesOf(view), ...changes });
