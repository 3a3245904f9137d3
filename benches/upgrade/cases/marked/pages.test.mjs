import assert from "node:assert";
import test from "node:test";
import { caption, render } from "./pages.mjs";

test("captions", () => {
  assert.equal(caption("*x*"), "<em>x</em>");
});

test("anchors", async () => {
  assert.equal(await render("# Usage"), '<h1 id="usage">Usage</h1>\n');
});
