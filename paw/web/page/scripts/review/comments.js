// Sets the comments and the drafts beside their lines. A box that is being typed in is left where it is.

import { el } from "../dom.js";
import { live } from "../live.js";
import { confirm } from "../shell/dialogs.js";
import { button, chip, isSubmitKey } from "../widgets.js";
import { short } from "../words.js";

export class Comments {
  /** `elsewhere` takes the comments on files that this diff does not have. */
  constructor(state, sections, elsewhere) {
    this.state = state;
    this.elsewhere = elsewhere;
    this.boxes = new Map(); // by all that each is drawn from
    this.marked = [];
    this.sections = new Map([
      ...sections.map((section) => [section.file.old.path, section]),
      ...sections.map((section) => [section.file.new.path, section]),
    ]);
  }

  draw() {
    const wanted = new Map();
    for (const line of this.marked) line.classList.remove("commented");
    this.marked = [];
    for (const { path, anchor, data, build } of this.notes()) {
      const section = this.sections.get(path);
      const lines = section && anchor ? section.range(anchor.side, anchor.first, anchor.last) : [];
      const key = JSON.stringify([data, lines.length > 0]);
      const box = this.boxes.get(key) ?? build(lines.length > 0);
      wanted.set(key, box);
      this.marked.push(...lines);
      if (!box.isConnected) this.place(box, section, lines.at(-1));
    }
    for (const [key, box] of this.boxes) {
      if (!wanted.has(key)) takeAway(box);
    }
    for (const line of this.marked) line.classList.add("commented");
    this.boxes = wanted;
  }

  /** Bring each open box up to date with its draft, so that typing on here does not undo another tab's words. */
  showStoredText() {
    for (const draft of this.state.drafts.entries().values()) {
      const text = document.getElementById(draft.id);
      if (text && text.value !== draft.text) text.value = draft.text;
    }
  }

  focus(draftId) {
    document.getElementById(draftId)?.focus();
  }

  place(box, section, line) {
    if (!line) {
      (section?.notes ?? this.elsewhere).append(box);
      return;
    }
    let above = line.closest(".pair") ?? line;
    while (above.nextElementSibling?.matches(".note")) above = above.nextElementSibling;
    above.after(box);
  }

  /** List all that is to be shown: each with its place, what it is drawn from, and how. */
  notes() {
    const comments = this.state.standing.comments;
    const drafts = [...this.state.drafts.entries().values()];
    const notes = [];
    for (const comment of comments) {
      if (drafts.some((draft) => draft.comment === comment.id)) continue;
      const build = (isPlaced) => this.commentBox(comment, isPlaced);
      notes.push({ path: comment.path, anchor: comment.anchor, data: comment, build });
    }
    for (const draft of drafts) {
      const reworded = comments.find((comment) => comment.id === draft.comment);
      const anchor = reworded ? reworded.anchor : this.anchorOf(draft);
      const data = [draft.id, draft.line, draft.trouble, draft.queued && live.connection];
      const build = (isPlaced) => (draft.queued ? this.waitingBox(draft) : this.editor(draft, isPlaced));
      notes.push({ path: draft.path, anchor, data, build });
    }
    return notes;
  }

  /** Return a draft's lines, unless it was begun on another diff than this one. */
  anchorOf(draft) {
    const { tip, before } = this.state.outline;
    if (!draft.line || draft.tip !== tip || (draft.removed_from ?? before) !== before) return null;
    return { side: draft.removed_from ? "old" : "new", first: draft.line, last: draft.last_line };
  }

  commentBox(comment, isPlaced) {
    const isOlder = comment.commit !== this.state.outline.tip;
    const edit = () => this.focus(this.state.reword(comment));
    const controls = [
      button("Edit", edit, { look: "quiet" }),
      button("Delete", () => this.remove(comment), { look: "quiet" }),
    ];
    return el(
      "article.note",
      {},
      el(
        "header",
        {},
        el("strong", {}, isPlaced ? linesOf(comment) : comment.where),
        comment.sent_at ? chip("sent", "", "check") : chip("not sent yet", "warn"),
        isOlder && el("span.faint", {}, `on ${short(comment.commit)}`),
        !comment.sent_at && el("span.controls", {}, controls),
      ),
      !isPlaced && comment.code.length && el("pre.quote", {}, comment.code.join("\n")),
      el("p.prose", {}, comment.text),
    );
  }

  async remove(comment) {
    if (!(await confirm("Delete this comment?", [comment.text], "Delete", true))) return;
    const id = this.state.reword({ ...comment, text: "" });
    this.state.queue(id);
  }

  waitingBox(draft) {
    const said = live.connection === "up" ? chip("saving", "busy", "spinner") : chip("kept in this browser", "warn");
    const heading = el("header", {}, el("strong", {}, linesOf(draft)), said);
    return el("article.note", {}, heading, el("p.prose", {}, draft.text || "(deleted)"));
  }

  editor(draft, isPlaced) {
    const { state } = this;
    const save = () => (text.value.trim() || draft.comment ? state.queue(draft.id) : state.discard(draft.id));
    const text = el("textarea", {
      id: draft.id,
      rows: 3,
      "aria-label": "Comment",
      placeholder: "What should change?",
      oninput: () => state.edit(draft.id, { text: text.value }),
      onkeydown: (event) => {
        if (isSubmitKey(event)) save();
        if (event.key === "Escape" && !text.value) state.discard(draft.id);
      },
    });
    text.value = draft.text;
    const widen = () => {
      state.edit(draft.id, { line: draft.line - 1 });
      this.draw();
      this.focus(draft.id);
    };
    const canWiden = isPlaced && !draft.comment && draft.line > 1;
    const widening = button("Include the line above", widen, { look: "quiet", repeats: true });
    const origin = !isPlaced && draft.tip && `${draft.path}, on ${short(draft.tip)}`;
    return el(
      "article.note.editing",
      {},
      el(
        "header",
        {},
        el("strong", {}, linesOf(draft)),
        origin && el("span.faint", {}, origin),
        canWiden && el("span.controls", {}, widening),
      ),
      text,
      draft.trouble && el("p.trouble", { role: "alert" }, `Not stored: ${draft.trouble}`),
      el(
        "footer",
        {},
        button("Discard", () => state.discard(draft.id)),
        button("Save comment", save, { look: "primary", key: "Control+Enter" }),
      ),
    );
  }
}

/** Remove a box. If it has the focus, that goes to the files, so that the keys still scroll them. */
function takeAway(box) {
  if (box.contains(document.activeElement)) box.closest(".files").focus({ preventScroll: true });
  box.remove();
}

function linesOf({ line, last_line: last, removed, removed_from: removedFrom }) {
  if (!line) return "This file";
  const name = removed || removedFrom ? "Removed line" : "Line";
  return line === last ? `${name} ${line}` : `${name}s ${line}–${last}`;
}
