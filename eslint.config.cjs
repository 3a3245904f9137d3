const js = require("@eslint/js");

module.exports = [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    files: ["**/page.js"],
    languageOptions: {
      sourceType: "script",
      globals: { document: "readonly", location: "readonly", URLSearchParams: "readonly", window: "readonly" },
    },
  },
  {
    files: ["upgrade/recorders/*", "benches/upgrade/**/*js"],
    languageOptions: { globals: { __dirname: "readonly", it: "readonly", module: "readonly", process: "readonly", require: "readonly" } },
  },
];
