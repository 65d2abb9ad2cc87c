// Modal dialogs. The browser keeps the focus inside one, closes it on Escape, and gives the focus back.

import { el } from "../dom.js";
import { button } from "../widgets.js";

/** Show a dialog, in place of any that is open: a key that is pressed twice must not leave one behind the other. */
export function openDialog(title, body, buttons) {
  document.querySelector("dialog[open]")?.close();
  const dialog = el(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    el("h2", {}, title),
    el("div.dialog-body", {}, body),
    el("footer", {}, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Ask before an action, and say whether the person agreed. With `isRisky`, Enter declines. */
export function confirm(question, paragraphs, verb, isRisky = false) {
  return new Promise((resolve) => {
    const no = button("Cancel", () => dialog.close());
    const yes = button(verb, () => dialog.close("yes"), { look: isRisky ? "danger" : "primary" });
    const body = paragraphs.filter(Boolean).map((text) => el("p", {}, text));
    const dialog = openDialog(question, body, [no, yes]);
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
    (isRisky ? no : yes).focus();
  });
}
