// Keeps the board current, with one call that the server answers when there is news.

import { call } from "./server.js";

const PATIENCE_MS = 15000; // the server answers within ten seconds, news or not
const RETRY_MS = 1000;
const HIDDEN_REST_MS = 15000;
const TURNLESS_REST_MS = 1000;
// A browser has only six connections to a server, for all its tabs, so only these few may be spent on waiting.
const TURNS = ["first wait", "second wait", "third wait"];

export const live = {
  board: null,
  connection: "connecting", // or up, lost, or locked where the server does not know this browser
  trouble: "",
  heardAt: null,
};

const listeners = new Set();
let clockOffset = 0;
let interrupt = () => {};

export function listen(listener) {
  listeners.add(listener);
}

/** Return the server's time in seconds. Through a tunnel, the browser's clock may differ from it. */
export function now() {
  return Date.now() / 1000 + clockOffset;
}

export function findRow(key) {
  return live.board.rows.find((row) => row.key === key);
}

export function rowOfBranch(repository, branch) {
  return live.board.rows.find((row) => row.repository === repository && row.agent?.branch === branch);
}

export function repositoryName(key) {
  return live.board.repositories.find((repository) => repository.key === key)?.name ?? "";
}

export function askAgain() {
  interrupt();
}

export async function follow() {
  document.addEventListener("visibilitychange", askAgain);
  let seen = 0;
  let digest = "";
  let hasLooked = false;
  for (;;) {
    const asking = new AbortController();
    interrupt = () => asking.abort();
    try {
      const signal = AbortSignal.any([asking.signal, AbortSignal.timeout(PATIENCE_MS)]);
      // A fresh look is costly, so the first drawing does not wait behind one.
      const look = Boolean(live.board) && (!seen || !hasLooked);
      hasLooked ||= look;
      const answer = await askForNews({ seen, digest, look }, signal);
      seen = answer.count;
      digest = answer.digest;
      take(answer);
    } catch (error) {
      seen = 0;
      if (asking.signal.aborted) continue;
      live.connection = error.isLockedOut ? "locked" : "lost";
      live.trouble = error.message;
    }
    announce();
    if (live.connection !== "up") {
      await rest(RETRY_MS);
    } else if (document.hidden) {
      // A tab that nobody sees leaves the turns to the others.
      await rest(HIDDEN_REST_MS);
      seen = 0;
    }
  }
}

/** Wait at the server for news, if a turn is free. Otherwise rest here, and then ask without waiting. */
async function askForNews(question, signal) {
  const ask = () => call("board", question, signal);
  if (!question.seen) return ask();
  for (const turn of TURNS) {
    const answer = await navigator.locks.request(turn, { ifAvailable: true }, (lock) => lock && ask());
    if (answer) return answer;
  }
  await pause(TURNLESS_REST_MS);
  return call("board", { ...question, seen: 0 }, signal);
}

function take(answer) {
  clockOffset = answer.now - Date.now() / 1000;
  live.board = answer.board ?? live.board;
  live.connection = "up";
  live.heardAt = new Date();
}

function announce() {
  for (const listener of listeners) {
    try {
      listener();
    } catch (error) {
      reportError(error); // and go on, since a board that silently stood still would mislead
    }
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Pause, unless the person comes back first. */
function rest(milliseconds) {
  return new Promise((resolve) => {
    interrupt = resolve;
    setTimeout(resolve, milliseconds);
  });
}

/** Wrap an async function so that calls made while it runs become one more run, after a pause. */
export function coalescing(work, pauseMs = 0) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
        await pause(pauseMs);
      }
    } finally {
      isRunning = false;
    }
  };
}
