// The page's own addresses, which all lie after the #.

export function address(...parts) {
  return `#/${parts.map((part) => encodeURIComponent(part.toWellFormed())).join("/")}`;
}

/** Return the parts of the present address. The first names the view. */
export function here() {
  try {
    return location.hash.replace(/^#\/?/, "").split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** Go to an address at once. The browser's own event would come after any keys that have been pressed meanwhile. */
export function go(...parts) {
  if (location.hash === address(...parts)) return;
  history.pushState(null, "", address(...parts));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
