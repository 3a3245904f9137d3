import _ from "lodash";

export function getterName(label) {
  return "get" + _.capitalize(_.camelCase(_.trim(label)));
}
