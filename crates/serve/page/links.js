// The load on each link, and slowing or killing one.

import { button, element, hint, row } from "./dom.js";
import { picture, shown } from "./parts.js";
import { change, current } from "./state.js";

/** @typedef {import("./api.js").Hotspot} Hotspot */

const SVG = "http://www.w3.org/2000/svg";
const EFFECTS = {
  "Half as fast": "bandwidth_factor=0.5",
  "A tenth as fast": "bandwidth_factor=0.1",
  "Dead": "down=true",
};

/**
 * Each as the keys of a `[[fault]]`.
 * @param {import("./state.js").Values | undefined} values
 */
export const faultsIn = (values) => (values?.fault ?? "").split("\n").filter(Boolean);

/** @param {Hotspot} link */
function offer({ name, key }) {
  const others = faultsIn(current().values.explore).filter((fault) => !fault.startsWith(`${key},`));
  /** @param {string[]} faults */
  const choose = (faults) => () => {
    dialog.close();
    change({ fault: faults.join("\n") });
  };
  const effects = Object.entries(EFFECTS).map(([label, effect]) =>
    button(label, choose([...others, `${key}, ${effect}`])),
  );
  const choices = row(
    effects,
    button("Sound", choose(others)),
    button("Close", () => dialog.close()),
  );
  const dialog = element(
    "dialog",
    { ariaLabel: name, onclose: () => dialog.remove() },
    element("h2", {}, name),
    choices,
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {import("./api.js").Figure} figure */
function clickable(figure) {
  const overlay = document.createElementNS(SVG, "svg");
  overlay.setAttribute("viewBox", `0 0 ${figure.size.join(" ")}`);
  // The list below is the same for a keyboard.
  overlay.ariaHidden = "true";
  for (const link of figure.hotspots) {
    const line = overlay.appendChild(document.createElementNS(SVG, "polyline"));
    line.setAttribute("points", link.points.join(" "));
    line.appendChild(document.createElementNS(SVG, "title")).textContent = `${link.name}: ${shown(link.load)}% busy`;
    line.onclick = () => offer(link);
  }
  const made = picture(figure);
  made.append(overlay);
  return made;
}

/** @param {import("./api.js").Figure[]} figures */
export function loads(figures) {
  const links = figures.flatMap((figure) => figure.hotspots).sort((a, b) => b.load - a.load);
  if (links.length === 0) return [hint("This run shows no links.")];
  const list = element(
    "select",
    { id: "links", ariaLabel: "Link" },
    links.map(({ name, load }) => new Option(`${name}: ${shown(load)}% busy`)),
  );
  const open = button("Slow or kill it", () => links.slice(list.selectedIndex).slice(0, 1).forEach(offer));
  return [
    hint("Click a link to slow or kill it, or pick it from the list."),
    element("div", { className: "figures" }, figures.map(clickable)),
    row(list, open),
  ];
}
