// Calls the server. paw/web/guard.py explains the token.

import { keep, recall } from "./storage.js";

/** The server was not reached, or does not know this browser. What was asked may be asked again later. */
export class Lost extends Error {
  constructor(message, isLockedOut) {
    super(message);
    this.isLockedOut = isLockedOut;
  }
}

export async function call(name, body = {}, signal = null) {
  const headers = { "Content-Type": "application/json", "X-Paw-Token": recall("token", "") };
  let response;
  let answer;
  try {
    response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    answer = await response.json();
  } catch {
    throw new Lost("the server did not answer", false);
  }
  if (response.status === 401) throw new Lost(answer.error, true);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Exchange the key in the address, if there is one, and put `address` in its place in the browser's history. */
export async function enter(address = "/") {
  const found = location.hash.match(/^#key=(.*)/);
  if (!found) return;
  history.replaceState(null, "", address);
  try {
    const { token } = await call("enter", { key: found[1] });
    keep("token", token);
  } catch (error) {
    // A used key does no harm in a browser that is in already, and any other is shown that it is locked out.
    if (!(error instanceof Lost)) throw error;
  }
}

/** Return the arguments that name a row's agent. */
export function subject(row) {
  return { repository: row.repository, agent: row.agent?.id, uid: row.agent?.uid };
}
