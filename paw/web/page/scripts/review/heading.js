// The top of a review: which commit is being read, how it is shown, and the verdict's buttons.

import { address } from "../addresses.js";
import { gatesChip, hostTag, reviewChip } from "../board/signs.js";
import { el } from "../dom.js";
import { icon } from "../icons.js";
import { button, chip, iconButton, lineCounts, switcher } from "../widgets.js";
import { counted, short } from "../words.js";
import { approve, approveAndLand, openRequest, sendComments, withdrawn } from "./verdict.js";

const LAYOUTS = [
  [false, "Unified"],
  [true, "Side by side"],
];
const SCOPES = [
  [false, "All changes"],
  [true, "Since your review"],
];

export function heading(view) {
  const { row, state } = view;
  const { tip, files, since_review: sinceReview } = state.outline;
  const isLatest = tip === row.agent.tip;
  const isApproved = isLatest && row.agent.review === "approved";
  const unsent = state.unsent.length;
  const total = (name) => files.reduce((sum, file) => sum + file[name], 0);
  return [
    el(
      "div.review-title",
      {},
      el("a.button.quiet.square", { href: address("board"), "aria-label": "Back to the board" }, icon("back")),
      el("h1", {}, row.label),
      hostTag(row.agent),
      el(
        "span.faint",
        {},
        el("code", { title: tip }, short(tip)),
        ` → ${row.agent.base}, ${counted(files.length, "file")}`,
      ),
      lineCounts(total("added"), total("removed")),
      isLatest && [gatesChip(row.agent.gates), reviewChip(row.agent.review)],
      row.state === "landed" && chip("landed", "accent", "merge"),
    ),
    el(
      "div.review-options",
      {},
      el(
        "span.tree-button",
        {},
        iconButton("Files", "files", () => view.switchTree()),
      ),
      state.standing.reviewed_tip && switcher("Scope", SCOPES, sinceReview, (since) => view.load(tip, since)),
      switcher("Layout", LAYOUTS, view.isSplit, (isSplit) => view.setLayout(isSplit)),
    ),
    el(
      "div.review-verdict",
      {},
      unsent && button(`Send ${counted(unsent, "comment")}`, () => sendComments(state), { look: "primary", key: "s" }),
      !isApproved && button("Approve", () => approve(state), { key: "a" }),
      row.state !== "landed" && button("Pull request", () => openRequest(state, row), { key: "P" }),
      row.state !== "landed" &&
        button(isApproved ? "Land" : "Approve and land", () => approveAndLand(state, row), {
          look: unsent ? "" : "primary",
          key: "L",
        }),
    ),
  ];
}

/** Say what the agent has that this review leaves out. */
export function leftOut(view) {
  const { row, state } = view;
  const { tip } = state.outline;
  const movedOn = state.standing.is_withdrawn
    ? withdrawn(tip)
    : `It has committed again. You are reading ${short(tip)}, and approve only that.`;
  const update = button("Read the new commit", () => view.load(), { key: "u" });
  return [
    view.isGone && el("p.callout.bad", {}, "This agent has been removed."),
    view.isBehind && el("p.callout.warn", {}, el("span", {}, movedOn), update),
    row.agent.dirty && el("p.callout", {}, "It also has uncommitted changes, which are not shown and would not land."),
  ];
}
