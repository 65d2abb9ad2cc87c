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
  notice([`Approved ${short(tip)}.`, ...leftOut(state, tip)].join(" "));
});

export const approveAndLand = reporting(async (state, row) => {
  const ends = state.ends;
  await state.sync(); // without a broker, nothing tells the page of a new commit
  if (state.standing.is_withdrawn) {
    notice(`${withdrawn(ends.tip)} Read the new commit first.`, true);
    return;
  }
  await land(row, ends.tip, leftOut(state, ends.tip), () => call("approve", ends));
});

export const openRequest = reporting(async (state, row) => {
  const { tip } = state.ends;
  await state.sync();
  if (state.standing.tip !== tip) {
    notice("It has committed again. A request takes its whole branch, so read the new commit first.", true);
    return;
  }
  await propose(row, tip, leftOut(state, tip));
});

export function withdrawn(tip) {
  return `${short(tip)} is no longer on its branch, which has been amended, rebased or reset, so it cannot land.`;
}

function leftOut(state, tip) {
  const notes = [];
  const unsent = state.unsent.length + state.drafts.entries().size;
  if (state.standing.is_withdrawn) {
    notes.push(withdrawn(tip));
  } else if (state.standing.tip !== tip) {
    notes.push("Its newer commits are left out.");
  }
  if (unsent) notes.push(`You have ${counted(unsent, "unsent comment")}.`);
  return notes;
}
