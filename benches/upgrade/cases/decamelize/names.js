const decamelize = require("decamelize");

function columnName(field) {
  return decamelize(field);
}

function flagName(field) {
  return "--" + decamelize(field, "-");
}

module.exports = { columnName, flagName };
