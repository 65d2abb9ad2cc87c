// The review of one commit of an agent's: its files as a tree, beside their diffs.

import { address, go } from "../addresses.js";
import { noteRepository } from "../board/repositories.js";
import { el, fill, redraw } from "../dom.js";
import { findRow, live } from "../live.js";
import { Lost } from "../server.js";
import { notice } from "../shell/tray.js";
import { keep, recall } from "../storage.js";
import { emptyState } from "../widgets.js";
import { Comments } from "./comments.js";
import { Cursor } from "./cursor.js";
import { FileSection } from "./file.js";
import { heading, leftOut } from "./heading.js";
import { ReviewState } from "./state.js";
import { Tree } from "./tree.js";
import { approve, approveAndLand, openRequest, sendComments } from "./verdict.js";

export function reviewView(key) {
  const row = findRow(key);
  if (row?.agent) return new ReviewView(row);
  return { element: nothingToRead("That agent has been removed"), update: () => {} };
}

function nothingToRead(reason) {
  return emptyState("idle", reason, el("a.button", { href: address("board") }, "Back to the board"));
}

class ReviewView {
  constructor(row) {
    this.row = row;
    this.isGone = false;
    this.awaitsServer = false; // it was lost before anything had been read
    this.isSplit = recall("side by side", false);
    this.state = new ReviewState(row, () => this.draw());
    this.sections = [];
    this.heading = el("header.review-heading");
    this.leftOut = el("div.left-out", { role: "status" });
    this.body = el("div.review-body");
    this.element = el("div.review", {}, this.heading, this.leftOut, this.body);
    this.keys = this.shortcuts();
    this.followOtherTab = this.followOtherTab.bind(this);
    addEventListener("storage", this.followOtherTab);
    noteRepository(row.repository);
    this.load();
  }

  /** Say whether the agent has committed since the commit on the page. */
  get isBehind() {
    return this.state.outline.tip !== this.state.standing.tip;
  }

  update() {
    const row = findRow(this.row.key);
    this.isGone = row?.agent?.uid !== this.row.agent.uid;
    if (!this.isGone) this.row = row;
    this.draw();
    if (live.connection !== "up" || this.isGone) return;
    if (this.awaitsServer) this.load();
    this.state.refreshSoon();
    for (const { diff } of this.sections) {
      if (diff.hasFailed) diff.load();
    }
  }

  /** Show what another tab has done to this review's drafts or marks. */
  followOtherTab({ key }) {
    const { drafts, marks, outline } = this.state;
    if (!outline || ![drafts.name, marks.name].includes(key)) return;
    this.draw();
    this.comments.showStoredText();
    this.state.refreshSoon();
  }

  close() {
    removeEventListener("storage", this.followOtherTab);
    this.closeDiffs();
  }

  closeDiffs() {
    for (const section of this.sections) section.diff.close();
  }

  /** Read a commit; with none, the latest. */
  async load(tip = null, sinceReview = null) {
    this.awaitsServer = false;
    try {
      await this.state.load(tip, sinceReview, () => this.layOut());
      this.state.refreshSoon();
    } catch (error) {
      if (this.state.outline) {
        notice(error.message, true);
      } else {
        this.awaitsServer = error instanceof Lost;
        fill(this.body, nothingToRead(error.message));
      }
    }
  }

  setLayout(isSplit) {
    const at = this.sections.indexOf(this.cursor.section);
    this.isSplit = isSplit;
    keep("side by side", isSplit);
    this.layOut();
    if (at > 0) this.cursor.enter(this.sections[at]);
  }

  switchTree() {
    this.element.classList.toggle("tree-opened");
  }

  layOut() {
    const { files, since_review: sinceReview } = this.state.outline;
    this.closeDiffs();
    this.sections = files.map((file) => this.sectionFor(file));
    this.tree = new Tree(files, (file) => this.show(this.sections[files.indexOf(file)]));
    this.cursor = new Cursor(this.sections, this.comment.bind(this), (section) => this.tree.mark(section.file));
    const elsewhere = el("div.notes.elsewhere");
    this.comments = new Comments(this.state, this.sections, elsewhere);
    const nothing = emptyState(
      "done",
      sinceReview ? "Nothing is new since your review" : "It has no commits to review",
    );
    const sections = this.sections.map((section) => section.element);
    const pane = el(
      "div.files",
      { tabindex: -1, onscroll: () => this.scrolled(pane) },
      files.length ? sections : nothing,
      elsewhere,
    );
    fill(this.body, files.length && this.tree.element, pane);
    this.draw();
    if (files.length) this.tree.mark(files[0]);
    pane.focus();
  }

  sectionFor(file) {
    const section = new FileSection(this.state, file, {
      isSplit: this.isSplit,
      comment: () => this.comment(section, []),
      loaded: () => this.comments.draw(),
    });
    return section;
  }

  draw() {
    const { outline, standing, drafts } = this.state;
    if (!outline) return;
    const summary = [this.row, outline.tip, outline.since_review, this.isSplit, this.isGone];
    redraw(this.heading, [summary, standing.reviewed_tip, this.state.unsent.length], () => heading(this));
    redraw(this.leftOut, [summary, this.isBehind, standing.is_withdrawn], () => leftOut(this));
    const isViewed = this.state.viewedTest();
    const drafted = new Set([...drafts.entries().values()].map((draft) => draft.path));
    for (const section of this.sections) {
      section.showViewed(isViewed(section.file), drafted.has(section.file.new.path));
    }
    this.tree.update(isViewed, standing.comments);
    this.comments.draw();
  }

  show(section) {
    this.element.classList.remove("tree-opened");
    section.fold(false);
    this.cursor.enter(section);
  }

  scrolled(pane) {
    const top = pane.getBoundingClientRect().top + 60;
    const section = this.sections.find(({ element }) => element.getBoundingClientRect().bottom > top);
    if (section) this.cursor.scrolledTo(section);
  }

  /** Begin a comment on these lines; with none, on the file. */
  comment(section, lines) {
    const numbers = lines.map((line) => Number(line.dataset.number));
    section.fold(false);
    this.comments.focus(this.state.begin(section.file, lines[0]?.dataset.side, numbers[0], numbers.at(-1)));
  }

  switchViewed() {
    const section = this.cursor.section;
    if (!section) return;
    this.state.setViewed(section.file, !section.isViewed);
    if (section.isViewed) this.cursor.stepFile(1);
  }

  findFile() {
    this.element.classList.add("tree-opened");
    this.tree.search.input.focus();
  }

  shortcuts() {
    const { state } = this;
    const listed = [
      [["j"], "Next line", () => this.cursor.step(1)],
      [["k"], "Previous line", () => this.cursor.step(-1)],
      [["J"], "Choose the next line too", () => this.cursor.step(1, true)],
      [["K"], "Choose the previous line too", () => this.cursor.step(-1, true)],
      [["]"], "Next file", () => this.cursor.stepFile(1)],
      [["["], "Previous file", () => this.cursor.stepFile(-1)],
      [["f"], "Find a file", () => this.findFile()],
      [["c"], "Comment on the chosen lines", () => this.cursor.commentHere()],
      [["v"], "Mark the file as viewed", () => this.switchViewed()],
      [["w"], "Whole file, or only its changes", () => this.cursor.section?.switchWhole()],
      [["d"], "Unified, or side by side", () => this.setLayout(!this.isSplit)],
      [
        ["r"],
        "All changes, or those since your review",
        () => this.load(state.outline.tip, !state.outline.since_review),
      ],
      [["u"], "Update to its latest commit", () => this.load()],
      [["s"], "Send the comments", () => sendComments(state)],
      [["a"], "Approve", () => approve(state)],
      [["L"], "Approve and land", () => approveAndLand(state, this.row)],
      [["P"], "Open a pull request", () => openRequest(state, this.row)],
    ];
    const whenShown = (run) => () => state.outline && run();
    return [
      ...listed.map(([keys, label, run]) => ({ keys, label, run: whenShown(run) })),
      { keys: ["q"], label: "Back to the board", run: () => go("board") },
    ];
  }
}
