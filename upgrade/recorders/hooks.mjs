// Gives the project's ES modules a stand-in for the library, whose exports are the recorder's proxies.
import { pathToFileURL } from "node:url";

const { name, project } = JSON.parse(process.env.THROWBACK_RECORDER);
const PROJECT = `${pathToFileURL(project).href}/`;
const SCHEME = "throwback:";

export async function resolve(request, context, next) {
  const found = await next(request, context);
  const parent = context.parentURL ?? "";
  const isOwn = parent.startsWith(PROJECT) && !parent.slice(PROJECT.length).includes("node_modules");
  if (!isOwn || !(request === name || request.startsWith(`${name}/`)) || found.format === "json") return found;
  return { url: SCHEME + encodeURIComponent(JSON.stringify([request, found.url])), format: "module", shortCircuit: true };
}

export async function load(url, context, next) {
  if (!url.startsWith(SCHEME)) return next(url, context);
  const [request, real] = JSON.parse(decodeURIComponent(url.slice(SCHEME.length)));
  const api = request.replace(/\.[cm]?js$/, "").replaceAll("/", ".");
  const exported = Object.keys(await import(real)).map((key, place) => {
    const [quoted, shown] = [key, key === "default" ? api : `${api}.${key}`].map((text) => JSON.stringify(text));
    return `const e${place} = wrap(real[${quoted}], ${shown}); export { e${place} as ${quoted} };`;
  });
  const head = `import * as real from ${JSON.stringify(real)}; const wrap = globalThis[Symbol.for("throwback.wrap")];`;
  return { format: "module", source: [head, ...exported].join("\n"), shortCircuit: true };
}
