const _ = require("lodash");

function teams(players) {
  return _.uniq(_.map(players, "team"));
}

function winner(players) {
  const active = _.filter(players, "active");
  return _.max(active, "score").id;
}

module.exports = { teams, winner };
