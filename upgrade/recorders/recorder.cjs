// Logs each call from the project into the library, by handing the project proxies of what the library exports.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { inspect, types } = require("node:util");

const settings = JSON.parse(process.env.THROWBACK_RECORDER);
const PROJECT = settings.project + path.sep;
const MAX_CHARS = 400;
const MAX_SOURCE_CHARS = 8000;
// A loop may call a million times, and its first calls tell as much.
const MAX_CALLS_PER_LINE = 200;
// Tests may replace these.
const { appendFileSync } = fs;
const { stringify } = JSON;

const proxies = new WeakMap();
const originals = new WeakMap();
const counts = new Map();
const described = new Set();

const log = (record) => appendFileSync(path.join(settings.log, `${process.pid}.jsonl`), stringify(record) + "\n");
const isOwn = (file) => file.startsWith(PROJECT) && !file.slice(PROJECT.length).includes("node_modules");
const isLibrary = (request) => request === settings.name || request.startsWith(`${settings.name}/`);
const original = (value) => originals.get(value) ?? value;

// An instance of a class that is not built in. Its inner state differs between any two versions.
function isInstance(value) {
  const prototype = typeof value === "object" && value !== null && Object.getPrototypeOf(value);
  return Boolean(prototype) && !(value instanceof Error) && Object.prototype.toString.call(value) === "[object Object]" && prototype !== Object.prototype && !(prototype.constructor?.name in globalThis);
}

function show(wrapped) {
  const value = original(wrapped);
  if (value instanceof Error) return `${value.name}: ${value.message}`.slice(0, MAX_CHARS);
  if (typeof value === "function") return "<function>";
  if (isInstance(value)) return `<${value.constructor?.name}>`;
  return inspect(value, { depth: 3, sorted: true, breakLength: Infinity, compact: true, maxArrayLength: 20 }).slice(0, MAX_CHARS);
}

function callSite() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 12 });
  const frames = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  for (const frame of frames) {
    const name = frame.getFileName() ?? "";
    const file = name.startsWith("file:") ? fileURLToPath(name) : name;
    if (isOwn(file)) return { file: file.slice(PROJECT.length), line: frame.getLineNumber() };
  }
  return undefined;
}

function record(api, target, inputs, invoke) {
  const site = callSite();
  const place = `${site?.file}:${site?.line}`;
  counts.set(place, (counts.get(place) ?? 0) + 1);
  const isLogged = site && counts.get(place) <= MAX_CALLS_PER_LINE;
  if (isLogged && !described.has(api)) {
    described.add(api);
    log({ definition: api, text: Function.prototype.toString.call(target).slice(0, MAX_SOURCE_CHARS) });
  }
  const call = isLogged && { api, ...site, arguments: inputs.map(show).join(", ") };
  const ended = (ending) => (value) => {
    if (call) log({ ...call, ending, value: show(value) });
    if (ending === "throws" || ending === "rejects") throw value;
    if (typeof value === "function") return wrap(value, `${api}()`);
    return isInstance(value) ? wrap(value, `${settings.name}.${value.constructor?.name}`) : value;
  };
  let result;
  try {
    result = invoke(inputs.map(original));
  } catch (error) {
    return ended("throws")(error);
  }
  if (!types.isPromise(result)) return ended("returns")(result);
  return Object.assign(result.then(ended("resolves"), ended("rejects")), result);
}

function wrap(value, api) {
  const isPlain = typeof value === "object" && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (originals.has(value) || !(typeof value === "function" || isPlain || isInstance(value))) return value;
  // One function can have several names, and a call should be logged by the one that the project used.
  const name = typeof value === "function" ? api : "";
  const known = proxies.get(value) ?? new Map();
  if (known.has(name)) return known.get(name);
  const proxy = new Proxy(value, {
    apply: (target, self, inputs) => record(api, target, inputs, (raw) => Reflect.apply(target, original(self), raw)),
    construct: (target, inputs, made) => record(api, target, inputs, (raw) => Reflect.construct(target, raw, original(made))),
    set: (target, key, item, self) => Reflect.set(target, key, original(item), original(self)),
    get(target, key, self) {
      const member = Reflect.get(target, key, original(self));
      const own = Reflect.getOwnPropertyDescriptor(target, key);
      // A proxy must give a frozen member as it is. `call`, `apply` and `bind` come back to the proxy by themselves.
      const isFixed = own?.configurable === false && own.writable === false;
      if (isFixed || typeof key === "symbol" || key === "prototype") return member;
      if (!own && key in Function.prototype && typeof target === "function") return key === "toString" ? member.bind(target) : member;
      return key === "constructor" ? member : wrap(member, key === "default" ? api : `${api}.${key}`);
    },
  });
  proxies.set(value, known.set(name, proxy));
  originals.set(proxy, value);
  return proxy;
}

// The thread that runs the hooks for ES modules loads this file too.
if (require("node:worker_threads").isMainThread) {
  log({ process: process.argv.slice(1).join(" ") });
  const load = Module._load;
  Module._load = function (request, parent, ...rest) {
    const exports = load.call(this, request, parent, ...rest);
    return isLibrary(request) && isOwn(parent?.filename ?? "") ? wrap(exports, request.replaceAll("/", ".")) : exports;
  };
  globalThis[Symbol.for("throwback.wrap")] = wrap;
  Module.register?.(pathToFileURL(path.join(__dirname, "hooks.mjs")));
}
