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

export function go(...parts) {
  location.hash = address(...parts);
}
