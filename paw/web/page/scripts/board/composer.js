// The box in which the person tells an agent something, or answers its question. Unsent text outlasts a reload.

import { el } from "../dom.js";
import { call, subject } from "../server.js";
import { notice, reporting } from "../shell/tray.js";
import { keep } from "../storage.js";
import { button, isSubmitKey, keptText } from "../widgets.js";

export class Composer {
  constructor(row) {
    this.row = row;
    this.question = null;
    this.draftName = `message ${row.key} ${row.agent?.uid}`;
    const submit = reporting(() => this.submit());
    this.text = keptText(this.draftName, { rows: 2, onkeydown: (event) => isSubmitKey(event) && submit() });
    this.button = button("Send", submit, { look: "primary", key: "Control+Enter" });
    this.element = el("div.composer", {}, this.text, this.button);
  }

  update(row) {
    this.row = row;
    // Words that were begun for one purpose are not turned to another by a question that comes meanwhile.
    const isStillOpen = row.questions.some(({ key }) => key === this.question?.key);
    const isBegun = this.text.value && this.text.placeholder;
    if (!isBegun || (this.question && !isStillOpen)) this.question = row.questions.at(-1) ?? null;

    const label = this.question ? `Answer ${row.label}` : `Tell ${row.label}`;
    this.text.placeholder = `${label}…`;
    this.text.ariaLabel = label;
    this.button.lastChild.textContent = this.question ? "Answer" : "Send";
    this.element.hidden = !row.agent && !this.question;
  }

  async submit() {
    const { row, question } = this;
    const text = this.text.value;
    if (!text.trim() || this.text.readOnly) return;
    this.text.readOnly = true;
    try {
      const sent = await call(question ? "answer" : "tell", { ...subject(row), text, question: question?.key });
      const isDropped = sent.state === "dropped";
      notice(`Your message to ${row.label}: ${sent.said}`, isDropped);
      if (isDropped) return;
      this.text.value = "";
      keep(this.draftName, null);
      this.update(this.row);
    } finally {
      this.text.readOnly = false;
    }
  }
}
