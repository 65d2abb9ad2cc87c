// The selected agent's dialog, task, and conversation or screen.

import { el, fill, following, redraw } from "../dom.js";
import { coalescing, live } from "../live.js";
import { call, subject } from "../server.js";
import { notice, reporting } from "../shell/tray.js";
import { button } from "../widgets.js";
import { sentence } from "../words.js";

const LOOK_MS = 2000; // neither a screen nor a transcript announces that it has changed
const ARMING_MS = 600; // a click that was meant for one dialog must not land on the next
const CHANGING = ["working", "starting", "unknown", "waiting"];

export class Preview {
  constructor() {
    this.row = null;
    this.dialog = el("div.detail-part");
    this.task = el("div.detail-part");
    this.title = el("h3");
    this.lines = el("pre.output", { tabindex: 0 });
    this.output = el("section.preview", { hidden: true }, this.title, this.lines);
    this.refresh = coalescing(() => this.read());
    this.timer = setInterval(() => this.look(), LOOK_MS);
  }

  update(row) {
    const isNews = JSON.stringify(row) !== JSON.stringify(this.row);
    this.row = row;
    if (isNews && row.agent) this.refresh();
  }

  close() {
    clearInterval(this.timer);
  }

  /** Move the focus to the dialog, from where Tab reaches its choices, and say whether there is one. */
  focusDialog() {
    const shown = this.dialog.querySelector("pre");
    shown?.focus();
    return Boolean(shown);
  }

  look() {
    const isWatched = !document.hidden && live.connection === "up" && this.dialog.parentElement.checkVisibility();
    if (isWatched && this.row.agent && CHANGING.includes(this.row.state)) this.refresh();
  }

  async read() {
    let found;
    try {
      found = await call("preview", { row: this.row.key });
    } catch {
      return; // the board itself says that the agent or the server has gone
    }
    redraw(this.task, found.task, () => found.task && taskBox(found.task));
    redraw(this.dialog, found.dialog, () => found.dialog && this.dialogBox(found));
    this.output.hidden = Boolean(found.dialog) || found.kind === "task" || !found.lines.length;
    fill(this.title, sentence(found.kind));
    following(this.lines, () => redraw(this.lines, found.lines, () => styled(found.lines)));
  }

  dialogBox({ dialog, lines }) {
    const row = this.row;
    const choose = reporting(async (key) => {
      const { said } = await call("choose", { ...subject(row), dialog: dialog.id, key });
      notice(`Answered ${row.label}: ${said}`);
      this.refresh();
    });
    const buttons = dialog.choices.map(([key, label]) =>
      button([el("kbd", {}, key), label], () => choose(key), { disabled: true }),
    );
    setTimeout(() => buttons.forEach((one) => one.removeAttribute("disabled")), ARMING_MS);
    return el(
      "section.callout.warn",
      {},
      el("h3", {}, "It waits at a dialog"),
      el("pre.output.whole", { tabindex: -1 }, styled(lines)),
      buttons.length ? el("div.choices", {}, buttons) : el("p", {}, "This one is answered in the agent’s own pane."),
    );
  }
}

function taskBox(text) {
  return el("section", {}, el("h3", {}, "Task"), el("p.prose.task", {}, text));
}

function styled(lines) {
  return lines.map(([text, style]) => el("span", { "data-style": style }, `${text}\n`));
}
