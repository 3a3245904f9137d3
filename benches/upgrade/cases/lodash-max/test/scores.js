const assert = require("node:assert");
const { teams, winner } = require("../scores");

const players = [3, 8, 9].map((score, id) => ({ id, score, team: "red", active: id < 2 }));

it("lists teams", () => {
  assert.deepEqual(teams(players), ["red"]);
});

it("finds the winner", () => {
  assert.equal(winner(players), 1);
});
