import * as yaml from "js-yaml";

export function save(settings) {
  return yaml.dump(settings);
}

export function profile(text, name) {
  return yaml.load(text)[name];
}
