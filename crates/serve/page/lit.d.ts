export { html, nothing, render, svg, type TemplateResult } from "lit-html";
export { live } from "lit-html/directives/live.js";
export { guard } from "lit-html/directives/guard.js";
