import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Text must stay text.",
}));

export default [
  { ignores: ["page/vendor"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { "eqeqeq": "error", "no-restricted-properties": ["error", ...markup] },
  },
  { files: ["tests/**", "benches/**"], languageOptions: { globals: globals.node } },
];
