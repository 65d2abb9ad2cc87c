// What the browser keeps for this port: the token, preferences, and text that has not reached the server.

export function recall(name, otherwise) {
  return JSON.parse(localStorage.getItem(name)) ?? otherwise;
}

/** Store a value, or with null forget it. */
export function keep(name, value) {
  if (value === null) {
    localStorage.removeItem(name);
  } else {
    localStorage.setItem(name, JSON.stringify(value));
  }
}

/** Values by key under one name. Each change reads them again, since another tab may have made one too. */
export class Shelf {
  constructor(name) {
    this.name = name;
  }

  entries() {
    return new Map(recall(this.name, []));
  }

  /** Store a value, or with null forget it. */
  put(key, value) {
    const entries = this.entries();
    if (value === null) {
      entries.delete(key);
    } else {
      entries.set(key, value);
    }
    keep(this.name, entries.size ? [...entries] : null);
  }
}
