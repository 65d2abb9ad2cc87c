// One file of a review: its heading, with the viewed mark, above its diff.

import { el } from "../dom.js";
import { icon } from "../icons.js";
import { button, chip, iconButton, lineCounts } from "../widgets.js";
import { Diff } from "./diff.js";

export function fileName(file) {
  const cut = file.name.lastIndexOf("/") + 1;
  return el("h2.path", {}, el("span.faint", {}, file.name.slice(0, cut)), file.name.slice(cut));
}

export class FileSection {
  /** `comment` begins a comment on the whole file, and `loaded` is called when more of its lines are there. */
  constructor(state, file, { isSplit, comment, loaded }) {
    this.state = state;
    this.file = file;
    this.options = { isSplit, isWhole: false, loaded };
    this.isViewed = false;
    this.diff = new Diff(state.ends, file, this.options);
    this.notes = el("div.notes"); // the comments that stand by none of its lines
    this.folder = el("button.fold", { type: "button", onclick: () => this.fold(!this.isFolded) }, icon("down"));
    this.checkbox = el("input", { type: "checkbox", onchange: () => state.setViewed(file, this.checkbox.checked) });
    this.wholeButton = button("Whole file", () => this.switchWhole(), { look: "quiet.roomy", key: "w" });
    const hasContext = !file.binary && file.old.mode !== "000000" && file.new.mode !== "000000";
    this.body = el("div.file-body", {}, this.notes, this.diff.element);
    this.element = el(
      "section.file",
      { "aria-label": file.name },
      el(
        "header.file-heading",
        {},
        this.folder,
        el(
          "div.file-title",
          {},
          fileName(file),
          file.facts.map((fact) => chip(fact)),
        ),
        !file.binary && lineCounts(file.added, file.removed),
        hasContext && file.added + file.removed > 0 && this.wholeButton,
        iconButton("Comment on this file", "comment", comment),
        el("label.viewed", {}, this.checkbox, "Viewed"),
      ),
      this.body,
    );
    this.fold(false);
  }

  get isFolded() {
    return this.body.hidden;
  }

  fold(isFolded) {
    this.body.hidden = isFolded;
    this.folder.setAttribute("aria-expanded", String(!isFolded));
    this.folder.ariaLabel = `${isFolded ? "Show" : "Hide"} ${this.file.name}`;
  }

  /** Show whether the file is viewed. It folds when it becomes so, unless something is being written in it. */
  showViewed(isViewed, hasDraft) {
    if (isViewed === this.isViewed) return;
    this.isViewed = isViewed;
    this.checkbox.checked = isViewed;
    this.fold(isViewed && !hasDraft);
  }

  switchWhole() {
    const old = this.diff;
    this.options.isWhole = !this.options.isWhole;
    this.wholeButton.lastChild.textContent = this.options.isWhole ? "Only changes" : "Whole file";
    this.diff = new Diff(this.state.ends, this.file, this.options);
    old.close();
    old.element.replaceWith(this.diff.element);
    this.fold(false);
  }

  /** List the lines that have been drawn, in the order in which they are read. */
  lines() {
    return [...this.diff.lines.querySelectorAll(".line:not(.copy)")];
  }

  /** List the drawn lines of one side that lie between two numbers. */
  range(side, first, last) {
    const onSide = this.lines().filter((line) => line.dataset.side === side);
    return onSide.filter((line) => first <= Number(line.dataset.number) && Number(line.dataset.number) <= last);
  }
}
