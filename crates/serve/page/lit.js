// The templates of lit-html, which update elements in place and keep text as text.

export { html, nothing, render, svg } from "./vendor/lit-html/lit-html.js";
export { live } from "./vendor/lit-html/directives/live.js";
export { guard } from "./vendor/lit-html/directives/guard.js";
