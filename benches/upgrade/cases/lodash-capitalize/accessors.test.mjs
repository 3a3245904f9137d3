import assert from "node:assert";
import test from "node:test";
import { getterName } from "./accessors.mjs";

test("one word", () => {
  assert.equal(getterName(" size "), "getSize");
});

test("two words", () => {
  assert.equal(getterName("first name"), "getFirstName");
});
