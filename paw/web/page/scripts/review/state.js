// What one review knows: the commit on the page, its comments and viewed marks, and what the server has yet to hear.
//
// A draft is a comment that is being written. It lies in the browser's storage from its first letter, and stays there,
// `queued`, until the server has stored it. A viewed mark waits there in the same way.

import { coalescing } from "../live.js";
import { call, Lost, subject } from "../server.js";
import { Shelf } from "../storage.js";

const REFRESH_PAUSE_MS = 250;

export class ReviewState {
  /** `changed` is called whenever the comments, the marks or the standing have changed. */
  constructor(row, changed) {
    this.subject = subject(row);
    this.changed = changed;
    this.outline = null;
    this.standing = null;
    this.drafts = new Shelf(`drafts ${row.key} ${row.agent.uid}`);
    this.marks = new Shelf(`marks ${row.key} ${row.agent.uid}`);
    this.turn = Promise.resolve();
    this.refreshSoon = coalescing(() => this.sync().catch(() => {}), REFRESH_PAUSE_MS);
  }

  /** Return the arguments that name the agent and the two ends of the diff. */
  get ends() {
    return { ...this.subject, tip: this.outline.tip, before: this.outline.before };
  }

  get unsent() {
    return this.standing.comments.filter((comment) => !comment.sent_at);
  }

  /**
   * Move to a commit; without `tip`, to the agent's latest. `show` is called in the same instant, so that no button
   * can act on a commit that is not on the page.
   */
  load(tip, sinceReview, show) {
    return this.inTurn(async () => {
      const outline = await call("outline", { ...this.subject, tip, since_review: sinceReview });
      this.standing = await call("standing", { ...this.subject, tip: outline.tip, before: outline.before });
      this.outline = outline;
      show();
    });
  }

  /** Hand over what is waiting, and read the standing again. */
  sync() {
    return this.inTurn(() => this.exchange());
  }

  inTurn(work) {
    this.turn = this.turn.catch(() => {}).then(work);
    return this.turn;
  }

  async exchange() {
    if (!this.outline) return;
    const drafts = [...this.drafts.entries().values()].filter((draft) => draft.queued);
    const marks = this.marks.entries();
    const stored = [];
    for (const draft of drafts) {
      if (await this.store(draft)) stored.push(draft);
    }
    for (const mark of marks.values()) {
      await call("viewed", { ...this.subject, ...mark });
    }
    this.standing = await call("standing", this.ends);

    for (const draft of stored) this.drafts.put(draft.id, null);
    for (const [path, mark] of this.marks.entries()) {
      if (JSON.stringify(mark) === JSON.stringify(marks.get(path))) this.marks.put(path, null);
    }
    this.changed();
  }

  /** Say whether the server took a draft. One that it refuses is opened again, with the reason. */
  async store(draft) {
    try {
      await call(draft.comment ? "reword" : "comment", { ...this.subject, ...draft });
      return true;
    } catch (error) {
      if (error instanceof Lost) throw error;
      this.edit(draft.id, { queued: false, trouble: error.message }); // unless another tab has handed it over
      return false;
    }
  }

  /** Return a function that says whether a file, as it is now, has been viewed. */
  viewedTest() {
    const marks = new Map(this.standing.viewed.map((entry) => [entry.path, { ...entry, viewed: true }]));
    for (const [path, mark] of this.marks.entries()) marks.set(path, mark);
    return (file) => {
      const mark = marks.get(file.new.path);
      return Boolean(mark?.viewed) && mark.object_id === file.new.object_id && mark.mode === file.new.mode;
    };
  }

  setViewed(file, viewed) {
    this.marks.put(file.new.path, { ...file.new, viewed });
    this.changed();
    this.refreshSoon();
  }

  /** Begin a comment on lines of one side of a file; with no lines, on the file. */
  begin(file, side = "new", line = 0, lastLine = 0) {
    const isOld = side === "old" || file.new.mode === "000000";
    return this.open({
      path: isOld ? file.old.path : file.new.path,
      line,
      last_line: lastLine,
      removed_from: isOld ? this.outline.before : null,
      tip: this.outline.tip,
      text: "",
    });
  }

  /** Begin new words for an unsent comment. */
  reword(comment) {
    const { path, line, last_line, text } = comment;
    return this.open({ comment: comment.id, path, line, last_line, text });
  }

  /** Keep a new draft in place of any that were left empty, and return its id. */
  open(fields) {
    for (const draft of this.drafts.entries().values()) {
      if (!draft.text && !draft.queued) this.drafts.put(draft.id, null);
    }
    const id = crypto.randomUUID();
    this.drafts.put(id, { ...fields, id });
    this.changed();
    return id;
  }

  edit(id, changes) {
    const draft = this.drafts.entries().get(id);
    if (draft) this.drafts.put(id, { ...draft, ...changes });
  }

  discard(id) {
    this.drafts.put(id, null);
    this.changed();
  }

  queue(id) {
    this.edit(id, { queued: true, trouble: null });
    this.changed();
    this.refreshSoon();
  }
}
