// Rival attempts at one task, in columns: how each stands, and then what each does to every file that any changes.

import { address } from "./addresses.js";
import { pick } from "./board/actions.js";
import { chips, hostTag, stateLook } from "./board/signs.js";
import { el, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { coalescing, live } from "./live.js";
import { Diff } from "./review/diff.js";
import { fileName } from "./review/file.js";
import { call, subject } from "./server.js";
import { reporting, runJob } from "./shell/tray.js";
import { button, chip, emptyState, lineCounts } from "./widgets.js";
import { age, counted } from "./words.js";

export function attemptsView(repository, group = "") {
  return new AttemptsView(repository, group);
}

class AttemptsView {
  constructor(repository, group) {
    this.repository = repository;
    this.group = group;
    this.outlines = new Map(); // by commit
    this.ranking = [];
    this.diffs = [];
    this.cards = el("div.across");
    this.files = el("div.by-file");
    this.readOutlines = coalescing(reporting(() => this.read()));
    const rank = reporting(() => this.rank());
    const heading = el(
      "header.page-heading",
      {},
      el("a.button.quiet.square", { href: address("board"), "aria-label": "Back to the board" }, icon("back")),
      el("div", {}, el("h1", {}, `Attempts at ${group}`), el("p.faint", {}, "What each has committed, file by file.")),
      button("Test and rank", rank, { look: "primary", key: "v" }),
    );
    const columns = el("div.attempts", {}, this.cards, this.files);
    this.element = el("div.page", {}, el("div.page-inner.broad", {}, heading, columns));
    this.keys = [{ keys: ["v"], label: "Test and rank the attempts", run: rank }];
  }

  /** List the attempts, in the order of the ranking if there is one. */
  get rows() {
    const rows = live.board.rows.filter((row) => row.repository === this.repository && row.agent?.group === this.group);
    const place = (row) => this.ranking.findIndex(({ branch }) => branch === row.agent.branch);
    return rows.sort((one, other) => place(one) - place(other) || one.agent.branch.localeCompare(other.agent.branch));
  }

  update() {
    this.draw();
    if (live.connection === "up") this.readOutlines();
  }

  close() {
    for (const diff of this.diffs) diff.close();
    this.diffs = [];
  }

  async rank() {
    const job = await runJob("compare", { repository: this.repository, group: this.group });
    this.ranking = job.result?.attempts ?? [];
    this.draw();
  }

  async read() {
    const unread = this.rows.filter(({ agent }) => agent.tip && !this.outlines.has(agent.tip));
    const readOne = async (row) => {
      const tip = row.agent.tip;
      this.outlines.set(tip, await call("outline", { ...subject(row), tip, since_review: false }));
    };
    await Promise.all(unread.map(readOne));
    this.draw();
  }

  draw() {
    const rows = this.rows;
    const outlines = rows.map((row) => this.outlines.get(row.agent.tip));
    const tips = outlines.map((outline) => outline?.tip);
    redraw(this.cards, [rows, tips, this.ranking], () =>
      rows.length ? rows.map((row, at) => this.card(row, outlines[at])) : emptyState("idle", "No attempt is left"),
    );
    redraw(this.files, tips, () => this.byFile(outlines));
  }

  card(row, outline) {
    const agent = row.agent;
    const place = this.ranking.findIndex(({ branch, tip }) => branch === agent.branch && tip === agent.tip);
    const ranked = this.ranking[place];
    const isBest = place === 0 && ranked.commits > 0 && ranked.gates !== "failed";
    const { name, symbol, tone } = stateLook(row);
    const total = (kind) => outline.files.reduce((sum, file) => sum + file[kind], 0);
    const facts = [row.cli, agent.tokens && `${agent.tokens} tokens`, ranked?.seconds && age(ranked.seconds)];
    return el(
      `section.card.attempt.${isBest ? "best" : ""}`,
      {},
      el("h2", {}, row.label, hostTag(agent), isBest && chip("ranked first", "accent")),
      el(
        "div.chips",
        {},
        chip(name, tone, symbol),
        chips(agent),
        agent.picked === agent.branch && chip("picked", "accent"),
      ),
      el(
        "p.faint",
        {},
        outline && [lineCounts(total("added"), total("removed")), ` in ${counted(outline.files.length, "file")} · `],
        facts.filter(Boolean).join(" · "),
      ),
      agent.reply && el("p.prose.reply", {}, agent.reply),
      ranked?.sensitive.map((text) => el("p.callout.warn", {}, `It ${text}`)),
      ranked?.detail && el("pre.output.reply", { tabindex: 0 }, ranked.detail),
      el(
        "div.buttons",
        {},
        el("a.button", { href: address("review", row.key) }, "Review"),
        !agent.picked && button("Keep this one", () => pick(row)),
      ),
    );
  }

  byFile(outlines) {
    this.close();
    const names = new Set(outlines.flatMap((outline) => outline?.files.map((file) => file.name) ?? []));
    return [...names].sort().map((name) =>
      el(
        "div.across",
        {},
        outlines.map((outline) => this.cell(outline, name)),
      ),
    );
  }

  cell(outline, name) {
    const file = outline?.files.find((one) => one.name === name);
    if (!file) return el("p.untouched", {}, `Leaves ${name} alone`);
    const diff = new Diff({ repository: this.repository, tip: outline.tip, before: outline.before }, file);
    this.diffs.push(diff);
    const title = el(
      "div.file-title",
      {},
      fileName(file),
      file.facts.map((fact) => chip(fact)),
    );
    return el(
      "section.file",
      {},
      el("header.file-heading", {}, title, lineCounts(file.added, file.removed)),
      diff.element,
    );
  }
}
