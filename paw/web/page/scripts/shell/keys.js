// The keyboard shortcuts. Each is { keys, label, run }, and the same list makes the help.

import { el } from "../dom.js";
import { button, isSubmitKey } from "../widgets.js";
import { openDialog } from "./dialogs.js";
import { notice } from "./tray.js";

const TEXT_FIELDS = "textarea, select, input:not([type=checkbox])";
const NAMES = { ArrowDown: "↓", ArrowUp: "↑", Escape: "Esc" };
let everywhere = [];
let ofView = [];
let typedIn = null; // the field that the person is writing in, until they leave it themselves
let hasSaidItWent = false;

export function useEverywhere(shortcuts) {
  everywhere = shortcuts;
}

export function useKeys(shortcuts) {
  ofView = shortcuts;
}

export function showKeys() {
  const rows = [...ofView, ...everywhere].map(({ keys, label }) =>
    el(
      "div",
      {},
      el(
        "dt",
        {},
        keys.map((key) => el("kbd", {}, NAMES[key] ?? key)),
      ),
      el("dd", {}, label),
    ),
  );
  const dialog = openDialog("Keys", el("dl.keys", {}, rows), [button("Close", () => dialog.close())]);
  dialog.classList.add("wide");
}

function noteTyping(event) {
  if (!event.target.matches(TEXT_FIELDS)) return;
  typedIn = event.target;
  hasSaidItWent = false;
}

function noteLeaving(event) {
  const endsOneLine = event.key === "Enter" && event.target.matches("input");
  if (["Escape", "Tab"].includes(event.key) || isSubmitKey(event) || endsOneLine) typedIn = null;
}

/** Say whether news took a field away in mid-sentence. The rest of the sentence must not be taken for shortcuts. */
function isStillTyping() {
  if (!typedIn || typedIn.checkVisibility()) return false;
  if (!hasSaidItWent) notice("What you were writing in has gone. Press Esc to use the keys again.");
  hasSaidItWent = true;
  return true;
}

addEventListener("input", noteTyping);
addEventListener("keydown", noteLeaving, { capture: true });
addEventListener("pointerdown", () => (typedIn = null));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches(TEXT_FIELDS) && event.target.checkVisibility()) {
    if (event.key === "Escape") {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  if (isStillTyping()) return;
  const shortcut = [...ofView, ...everywhere].find(({ keys }) => keys.includes(event.key));
  if (shortcut) {
    event.preventDefault();
    shortcut.run();
  }
});
