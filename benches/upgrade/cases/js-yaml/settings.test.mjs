import assert from "node:assert";
import test from "node:test";
import { profile, save } from "./settings.mjs";

test("round trip", () => {
  assert.deepEqual(profile(save({ dev: { port: 1 } }), "dev"), { port: 1 });
});

test("inheritance", () => {
  assert.equal(profile("base: &b\n  port: 80\ndev:\n  <<: *b\n", "dev").port, 80);
});
