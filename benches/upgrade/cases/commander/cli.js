const { Command } = require("commander");

function parse(words) {
  const program = new Command();
  program.option("-p, --port <number>").parse(words, { from: "user" });
  return { port: program.port, files: program.args };
}

module.exports = { parse };
