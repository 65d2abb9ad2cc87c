// The corner in which actions report: short notices, and the output of the commands that this tab has started.

import { el, following, redraw } from "../dom.js";
import { icon } from "../icons.js";
import { listen, live } from "../live.js";
import { call } from "../server.js";
import { iconButton } from "../widgets.js";
import { sentence } from "../words.js";

const NOTICE_MS = 5000;
const SUCCESS_MS = 12000;
const SYMBOLS = { running: "spinner", succeeded: "done", failed: "alert" };

const element = el("div.tray", { "aria-live": "polite" });
const awaited = new Map(); // by the id of a job: its card, and whom to tell when it ends

export function tray() {
  listen(drawJobs);
  return element;
}

/** Say how something went. A failure stays until it is closed. */
export function notice(text, hasFailed = false) {
  const card = newCard();
  draw(card, { state: hasFailed ? "failed" : "succeeded", title: text, text: "" });
  if (!hasFailed) setTimeout(() => card.remove(), NOTICE_MS);
}

/** Wrap an action so that its failure is shown. */
export function reporting(action) {
  return async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      notice(error.message, true);
    }
  };
}

/** Start a command on the server, show its output, and return the job once it has ended. */
export async function runJob(name, body) {
  const job = await call(name, body);
  return new Promise((resolve) => {
    const card = newCard();
    awaited.set(job.id, { card, resolve, job });
    drawJob(card, job);
    drawJobs();
  });
}

function drawJobs() {
  for (const { card, resolve, job: begun } of awaited.values()) {
    const job = live.connection === "locked" ? outOfSight(begun) : live.board?.jobs.find(({ id }) => id === begun.id);
    if (!job) continue;
    drawJob(card, job);
    if (job.state === "running") continue;
    awaited.delete(job.id);
    element.append(card); // even if it was closed while it ran
    resolve(job);
    if (job.state === "succeeded") setTimeout(() => card.remove(), job.result ? 0 : SUCCESS_MS);
  }
}

function outOfSight(job) {
  return {
    ...job,
    state: "failed",
    text: "The server ended while this ran. It carried on, but its outcome is not known.",
  };
}

function newCard() {
  const card = el("section.report", {}, el("header"), el("pre", { tabindex: 0 }));
  element.append(card);
  return card;
}

function drawJob(card, job) {
  draw(card, { ...job, title: sentence(job.title) });
}

function draw(card, { state, title, text }) {
  const [heading, output] = card.children;
  card.dataset.state = state;
  redraw(heading, [state, title], () => [
    icon(SYMBOLS[state]),
    el("p", {}, title),
    iconButton("Close", "close", () => card.remove()),
  ]);
  following(output, () => redraw(output, text, () => text));
}
