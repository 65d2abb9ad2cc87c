// Sending, approving, landing and pushing. Each acts on the commit that was on the page when the person asked.

import { land, propose } from "../board/actions.js";
import { call } from "../server.js";
import { notice, reporting } from "../shell/tray.js";
import { counted, short } from "../words.js";

export const sendComments = reporting(async (state) => {
  const ends = state.ends;
  await state.sync();
  const sent = await call("send", ends);
  notice(`${counted(sent.comments, "comment")} in one message: ${sent.said}`, sent.state === "dropped");
  await state.sync();
});

export const approve = reporting(async (state) => {
  const { tip } = await call("approve", state.ends);
  await state.sync();
  notice([`Approved ${short(tip)}.`, ...leftOut(state)].join(" "));
});

export function approveAndLand(state, row) {
  const ends = state.ends;
  return land(row, ends.tip, leftOut(state), () => call("approve", ends));
}

export function openRequest(state, row) {
  if (state.standing.tip !== state.outline.tip) {
    return notice("It has committed again. A request takes its whole branch, so read the new commit first.", true);
  }
  return propose(row, state.outline.tip, leftOut(state));
}

function leftOut(state) {
  const notes = [];
  const unsent = state.unsent.length + state.drafts.entries().size;
  if (state.standing.tip !== state.outline.tip) notes.push("Its newer commits are left out.");
  if (unsent) notes.push(`You have ${counted(unsent, "unsent comment")}.`);
  return notes;
}
