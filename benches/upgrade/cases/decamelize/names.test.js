const assert = require("node:assert");
const test = require("node:test");
const { columnName, flagName } = require("./names");

test("columns", () => {
  assert.equal(columnName("userId"), "user_id");
});

test("flags", () => {
  assert.equal(flagName("dryRun"), "--dry-run");
});
