// One gate run's output, followed for as long as the run lasts and the box is on the page.

import { el, following } from "./dom.js";
import { call, Lost } from "./server.js";
import { openDialog } from "./shell/dialogs.js";
import { button } from "./widgets.js";

const READ_MS = 400; // a log announces nothing as it grows
const MOST_CHARACTERS = 200000;

/** Make the box. `run` is a run's id or its log; without it, the latest run is shown. */
export function gateOutput(repository, run = null) {
  const box = el("pre.output.gate-output", { tabindex: 0, "aria-label": "The gates’ output" });
  let offset = null;

  async function readOn() {
    try {
      const read = await call("gate-output", { repository, run, offset });
      offset = read.offset;
      if (read.text) following(box, () => append(box, read.text));
      if (!read.running || !run) return;
    } catch (error) {
      if (!(error instanceof Lost)) {
        append(box, error.message);
        return;
      }
    }
    setTimeout(() => box.isConnected && readOn(), READ_MS);
  }
  readOn();
  return box;
}

export function showOutput(repository, run, title) {
  const dialog = openDialog(title, gateOutput(repository, run), [button("Close", () => dialog.close())]);
  dialog.classList.add("wide");
}

function append(box, text) {
  box.append(box.firstChild ? text : text.trimStart());
  while (box.childNodes.length > 1 && box.textContent.length > MOST_CHARACTERS) box.firstChild.remove();
}
