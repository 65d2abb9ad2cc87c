// The keyboard shortcuts. Each is { keys, label, run }, and the same list makes the help.

import { el } from "../dom.js";
import { button } from "../widgets.js";
import { openDialog } from "./dialogs.js";

const NAMES = { ArrowDown: "↓", ArrowUp: "↑", Escape: "Esc" };
let everywhere = [];
let ofView = [];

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

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const shortcut = [...ofView, ...everywhere].find(({ keys }) => keys.includes(event.key));
  if (shortcut) {
    event.preventDefault();
    shortcut.run();
  }
});
