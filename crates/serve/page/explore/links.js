// The load on each link, and slowing or killing one.

import { button } from "../fields.js";
import { html, live, render, svg } from "../lit.js";
import { hint, paragraph, picture, row, section, shown } from "../parts.js";
import { speedOf, withEffect } from "./faults.js";
import { amendFaults } from "./system.js";

/**
 * @typedef {import("../api.js").Figure} Figure
 * @typedef {import("../api.js").Hotspot & { speed: number }} Link
 * @typedef {import("../api.js").Row} Row
 */

const EFFECTS = {
  "Half as fast": { bandwidth_factor: 0.5 },
  "A tenth as fast": { bandwidth_factor: 0.1 },
  "Dead": { down: true },
  "Sound": null,
};

/** The name of the link that was last picked from the list, whose order changes with each fault. */
let picked = "";

/** @param {Link} link */
const stateOf = ({ load, speed }) =>
  speed === 0 ? "dead" : `${shown(load)}% busy${speed === 1 ? "" : `, at ${shown(100 * speed)}% of its rate`}`;

/** @param {Link} link */
function offer(link) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: link.name });
  /** @param {Row | null} effect */
  const choose = (effect) => () => {
    dialog.close();
    amendFaults((faults) => withEffect(faults, link, effect));
  };
  const effects = Object.entries(EFFECTS).map(([label, effect]) => button(label, choose(effect)));
  const close = button("Close", () => dialog.close());
  render(section(link.name, paragraph(`It is ${stateOf(link)}.`), row(effects, close)), dialog);
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}

/** @param {Link} link */
function span({ points }) {
  const [[x0, y0] = [0, 0], [x1, y1] = [0, 0]] = [points[0], points.at(-1)];
  return Math.round(Math.hypot(x1 - x0, y1 - y0));
}

/** @param {Link} link The picture outlines it, and this says how much of its rate is left. */
function mark({ points, speed }) {
  const [[x0, y0] = [0, 0], [x1, y1] = [0, 0]] = [points[(points.length - 1) >> 1], points[points.length >> 1]];
  return svg`<text class="slowed" x=${(x0 + x1) / 2} y=${(y0 + y1) / 2}>×${shown(speed)}</text>`;
}

/** @type {(figure: Figure, links: Link[]) => import("../state.js").Child} */
function clickable(figure, links) {
  /** @param {Link} link */
  const target = (link) =>
    svg`<polyline class="link" points=${link.points.join(" ")} @click=${() => offer(link)}><title>${link.name}: ${stateOf(link)}</title></polyline>`;
  // Long links, such as a torus's arcs, cross the middles of short ones, which therefore lie on top.
  const targets = links.toSorted((a, b) => span(b) - span(a)).map(target);
  const marks = links.filter(({ speed }) => speed !== 0 && speed !== 1).map(mark);
  // The list below the figures does the same for a keyboard and a screen reader.
  return picture(figure, html`<svg viewBox="0 0 ${figure.size.join(" ")}" aria-hidden="true">${marks}${targets}</svg>`);
}

/**
 * @param {Figure[]} figures Each of one level.
 * @param {Row[]} faults
 */
export function loads(figures, faults) {
  const levels = figures.map(({ hotspots }) => hotspots.map((link) => ({ ...link, speed: speedOf(link, faults) })));
  const links = levels.flat().sort((a, b) => a.speed - b.speed || b.load - a.load);
  const listed = () => links[/** @type {HTMLSelectElement} */ (document.getElementById("links")).selectedIndex];
  const pick = () => (picked = listed()?.name ?? "");
  const open = () => {
    const link = listed();
    if (link) offer(link);
  };
  const options = links.map(
    (link) => html`<option .selected=${live(link.name === picked)}>${link.name}: ${stateOf(link)}</option>`,
  );
  return (
    links.length > 0 &&
    section(
      "The load on each link",
      hint("Click a link to slow or kill it, or pick it from the list."),
      html`<div class="figures">${figures.map((figure, at) => clickable(figure, levels[at] ?? []))}</div>`,
      row(
        html`<label for="links">Link</label
          ><select id="links" @change=${pick}>
            ${options}
          </select>`,
        button("Slow or kill it", open),
      ),
    )
  );
}
