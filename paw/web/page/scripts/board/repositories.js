// The field of a dialog in which the person chooses a repository.

import { el, fill } from "../dom.js";
import { call } from "../server.js";
import { reporting } from "../shell/tray.js";

let inView = null;

/** Note the repository that the person is looking at, which a dialog then offers first. */
export function noteRepository(key) {
  inView = key;
}

/**
 * Make the field. `load` is called with the first repository's key, and with each that is chosen later. The promise
 * `ready` is kept once the first has been loaded.
 */
export function repositoryField(load) {
  const changed = reporting(() => load(select.value));
  const select = el("select", { onchange: changed });
  const ready = listIn(select).then(changed);
  return { element: el("label.field", {}, el("span", {}, "Repository"), select), key: () => select.value, ready };
}

async function listIn(select) {
  const first = inView;
  const known = await call("repositories");
  if (!known.length) throw new Error("git-paw knows no repository yet; run `git paw start` in one");
  const options = known.map(({ key, name, path }) => {
    const isAmbiguous = known.some((other) => other.name === name && other.key !== key);
    return el("option", { value: key, selected: key === first }, isAmbiguous ? path : name);
  });
  fill(select, options);
}
