import { marked } from "marked";

export function caption(text) {
  return marked.parseInline(text);
}

export async function render(text) {
  return marked.parse(text, { async: true });
}
