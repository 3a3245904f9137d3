"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const methods = new Map(data.methods.map((method) => [method.id, method]));
const TIERS = ["none", "compiled", "exceptional", "user", "tools"];
const COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933", "#777777"];
const SVG = "http://www.w3.org/2000/svg";
const LONGEST_DIFF = 1000;

// Strings among the children become text nodes, so no name or answer is ever read as markup.
function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  children.flat().filter(Boolean).forEach((child) => node.append(child));
  return node;
}
const tag = (name, attributes, ...children) => fill(document.createElement(name), attributes, children);
const shape = (name, attributes, ...children) => fill(document.createElementNS(SVG, name), attributes, children);
const link = (text, address) => tag("a", { href: `#${address}` }, text);
const color = (index) => COLORS[index % COLORS.length];

function table(header, rows) {
  const cells = (name, row) => tag("tr", {}, row.map((cell) => tag(name, {}, cell)));
  return tag("table", {}, cells("th", header), rows.map((row) => cells("td", row)));
}

// Each column with values is a group, and each row a series.
function plot({ header, rows, plot: kind }) {
  const columns = header.map((_, index) => index).filter((index) => rows.some((row) => row[index].value !== null));
  const [width, height, left, top] = [760, 200, 40, 10];
  const group = (width - left) / columns.length;
  const step = Math.min(kind === "bars" ? 30 : 8, (0.8 * group) / rows.length);
  const x = (place, series) => left + group * (place + 0.5) + step * (series - (rows.length - 1) / 2);
  const y = (value) => top + height * (1 - value);
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((value) => [
    shape("line", { x1: left, x2: width, y1: y(value), y2: y(value), stroke: "#8884" }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, `${100 * value}%`),
  ]);
  const labels = columns.map((column, place) =>
    shape("text", { x: left + group * (place + 0.5), y: y(0) + 18, "text-anchor": "middle" }, header[column]),
  );
  const marks = rows.flatMap((row, series) => {
    const points = columns.map((column, place) => [x(place, series), row[column]]).filter(([, cell]) => cell.value !== null);
    const path = points.map(([at, cell]) => `${at},${y(cell.value)}`).join(" ");
    const mark = ([at, { value, interval, text, link: address }]) =>
      shape(
        "a",
        { href: `#${address}` },
        shape("title", {}, `${row[0].text}: ${text}`),
        kind === "bars"
          ? shape("rect", { x: at - 0.45 * step, y: y(value), width: 0.9 * step, height: height * value, fill: color(series) })
          : shape("circle", { cx: at, cy: y(value), r: 4, fill: color(series) }),
        shape("line", { x1: at, x2: at, y1: y(interval[0]), y2: y(interval[1]), stroke: kind === "bars" ? "currentColor" : color(series) }),
      );
    return [kind === "lines" && shape("polyline", { points: path, fill: "none", stroke: color(series) }), ...points.map(mark)];
  });
  const key = (row, series) => tag("span", {}, tag("b", { style: `color: ${color(series)}` }, "■ "), row[0].text);
  const size = { viewBox: `0 0 ${width} ${height + 40}`, width, role: "img" };
  return [shape("svg", size, grid, labels, marks), tag("p", { class: "legend" }, rows.map(key))];
}

function overview() {
  const cell = ({ text, link: address }) => (address ? link(text, address) : text);
  const section = (it) =>
    tag(
      "section",
      {},
      tag("h2", {}, it.title),
      it.note && tag("p", { class: "note" }, it.note),
      table(it.header, it.rows.map((row) => row.map(cell))),
      it.plot && plot(it),
    );
  return [
    tag("h1", {}, "Throwback report"),
    tag("p", { class: "note" }, "Each number leads to the tasks and samples behind it."),
    ...data.notes.map((note) => tag("p", { class: "warning" }, note)),
    ...data.tables.map(section),
  ];
}

function samplesOf(task) {
  const fields = ["number", "outcome", "reached", "cause", "difference", "detail", "evidence", "text", "prompt"];
  return task.samples.map((values) => Object.fromEntries(fields.map((name, index) => [name, values[index]])));
}

function matches(sample, query) {
  const wanted = ["cause", "difference"].filter((name) => query.has(name));
  if (wanted.length > 0) return wanted.every((name) => sample[name] === query.get(name));
  return TIERS.indexOf(sample.reached) >= TIERS.indexOf(query.get("tier") ?? "user");
}

function taskList(arm, query) {
  const baseline = data.arms[query.get("against")];
  const rivals = new Map(baseline?.tasks.filter((task) => task.is_scored).map((task) => [task.id, task]));
  const count = (task) => samplesOf(task).filter((sample) => matches(sample, query)).length;
  const isWithin = (task, measure) => {
    const [least, most] = query.get(measure)?.split("-") ?? [];
    const value = methods.get(task.id)?.[measure];
    return !least || (value >= Number(least) && (!most || value <= Number(most)));
  };
  const solver = (task) => [["", "baseline"], ["arm", "both"]][+(count(task) > 0)][+(count(rivals.get(task.id)) > 0)];
  const kind = query.get("cause") ?? query.get("difference");
  const isShown = (task) =>
    (task.is_scored || query.size === 1) &&
    (query.get("tier") !== "tools" || task.has_tool_tests) &&
    ["lines", "complexity"].every((measure) => isWithin(task, measure)) &&
    (!kind || count(task) > 0) &&
    (!baseline || (rivals.has(task.id) && (!query.get("solved") || solver(task) === query.get("solved"))));
  const share = (task, index) => {
    const address = new URLSearchParams([...query, ["task", task.id]]);
    address.set("arm", index);
    return link(`${count(task)} of ${task.samples.length}${task.is_scored ? "" : ", left out"}`, address);
  };
  const row = (task) => [task.id, share(task, query.get("arm")), baseline && share(rivals.get(task.id), query.get("against"))];
  const rows = arm.tasks.filter(isShown).map((task) => row(task).filter(Boolean));
  const meaning = kind ? `are "${kind.replaceAll("_", " ")}"` : `reach the tier "${query.get("tier") ?? "user"}"`;
  return [
    tag("h1", {}, arm.name),
    tag("p", { class: "note" }, `Tasks: ${rows.length}. The counts are of the samples that ${meaning}.`),
    table(["Task", arm.name, baseline?.name].filter(Boolean), rows),
  ];
}

// By the longest common run of lines, whatever their indentation.
function diff(before, after) {
  const [old, fresh] = [before, after].map((text) => text.trimEnd().split("\n").slice(0, LONGEST_DIFF));
  const isSame = (i, j) => old[i].trim() === fresh[j].trim();
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      common[i][j] = isSame(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    const hasBoth = i < old.length && j < fresh.length;
    if (hasBoth && isSame(i, j) && common[i][j] > common[i][j + 1]) {
      lines.push(tag("span", {}, `  ${fresh[j++]}`));
      i++;
    } else if (j === fresh.length || (hasBoth && common[i + 1][j] > common[i][j + 1])) {
      lines.push(tag("span", { class: "removed" }, `- ${old[i++]}`));
    } else {
      lines.push(tag("span", { class: "added" }, `+ ${fresh[j++]}`));
    }
  }
  return tag("pre", {}, lines);
}

function taskPage(arm, task, query) {
  const method = methods.get(task.id);
  const folded = (title, text) => typeof text === "string" && tag("details", {}, tag("summary", {}, title), tag("pre", {}, text));
  const sample = (it) => {
    const text = data.texts[it.text];
    const blocks = [...(text ?? "").matchAll(/```\w*\n([^]*?)(?:```|$)/g)].map((match) => match[1]);
    const code = blocks.findLast((block) => block.includes(`${method?.name}(`)) ?? text;
    const test = it.detail.match(/^\S+#(\w+)/)?.[1];
    const labels = [it.outcome, it.cause !== it.outcome && it.cause, it.difference].filter(Boolean).join(", ");
    return tag(
      "details",
      matches(it, query) ? { open: "" } : {},
      tag("summary", { class: it.outcome }, `Sample ${it.number}: ${labels.replaceAll("_", " ")}`),
      code && (data.shows_diffs ? method && diff(method.stripped, code) : tag("pre", {}, code)),
      [it.detail, it.evidence].map((words) => words && tag("pre", {}, words)),
      folded("The failing test", method?.tests.find((source) => source.includes(` ${test}(`))),
      folded("The whole answer", text),
      folded("The prompt", data.texts[it.prompt]),
    );
  };
  return [
    tag("h1", {}, task.id),
    tag("p", { class: "note" }, arm.name),
    ...(method?.reference ? [tag("h2", {}, "The reference"), diff(method.stripped || method.reference, method.reference)] : []),
    tag("h2", {}, "Samples"),
    ...samplesOf(task).map(sample),
  ];
}

function show() {
  const query = new URLSearchParams(location.hash.slice(1));
  const arm = data.arms[query.get("arm")];
  const task = arm?.tasks.find((it) => it.id === query.get("task"));
  const page = task ? taskPage(arm, task, query) : arm ? taskList(arm, query) : overview();
  document.querySelector("main").replaceWith(tag("main", {}, arm && link("← All tables", ""), page));
  window.scrollTo(0, 0);
}

window.addEventListener("hashchange", show);
show();
