// How an agent's state, gates, review, conflicts and request look, wherever they are shown.

import { el } from "../dom.js";
import { icon } from "../icons.js";
import { chip } from "../widgets.js";
import { counted } from "../words.js";

// Each state's icon and tone. Any other is drawn as idle.
const STATES = new Map([
  ["waiting", ["alert", "warn"]],
  ["review", ["alert", "warn"]],
  ["cut off", ["alert", "bad"]],
  ["unreachable", ["host", "bad"]],
  ["missing", ["alert", "bad"]],
  ["exited", ["stopped", "bad"]],
  ["working", ["spinner", "busy"]],
  ["starting", ["spinner", "busy"]],
  ["done", ["done", "good"]],
  ["queued", ["clock", ""]],
  ["stopped", ["stopped", ""]],
  ["landed", ["merge", "accent"]],
]);
const GATES = {
  passed: ["passed", "good", "check"],
  failed: ["failed", "bad", "close"],
  running: ["testing", "busy", "spinner"],
};
const REVIEWS = {
  approved: ["approved", "good", "done"],
  commented: ["commented", "", "comment"],
  changed: ["new since review", "accent", "comment"],
};

/** Say what a row's state is called, and how it is drawn. An agent that rests with its work finished is "done". */
export function stateLook(row) {
  const isDone = row.agent?.done && !row.agent.rejected && ["idle", "unknown"].includes(row.state);
  const name = isDone ? "done" : row.state;
  const [symbol, tone] = STATES.get(name) ?? ["idle", ""];
  return { name, symbol, tone };
}

export function stateIcon(row) {
  const { symbol, tone } = stateLook(row);
  return el(`span.state.${tone}`, {}, icon(symbol));
}

export function gatesChip(gates) {
  return gates && chip(...GATES[gates]);
}

export function reviewChip(review) {
  return review && chip(...REVIEWS[review]);
}

export function hostTag(agent) {
  return agent?.host && el("span.tag", {}, icon("host"), agent.host);
}

/** List the labels of an agent's work. */
export function chips(agent) {
  return [
    agent.conflicts.length && chip(counted(agent.conflicts.length, "conflict"), "bad", "clash"),
    agent.breaks_with.length && chip("breaks together", "bad", "alert"),
    gatesChip(agent.gates),
    reviewChip(agent.review),
    agent.request && chip(agent.request, "", "merge"),
  ];
}
