const assert = require("node:assert");
const { parse } = require("../cli");

it("takes files", () => {
  assert.deepEqual(parse(["a"]).files, ["a"]);
});

it("takes a port", () => {
  assert.equal(parse(["-p", "80"]).port, "80");
});
