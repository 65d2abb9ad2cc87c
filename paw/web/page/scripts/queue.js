// The merge queue of each repository: finished work in the order in which it would land, and the gate runs.

import { address } from "./addresses.js";
import { land } from "./board/actions.js";
import { gatesChip, hostTag, reviewChip } from "./board/signs.js";
import { arrange, el, redraw } from "./dom.js";
import { gateOutput, showOutput } from "./gate_output.js";
import { coalescing, live, rowOfBranch } from "./live.js";
import { call, Lost } from "./server.js";
import { ago, button, chip, emptyState } from "./widgets.js";
import { counted, short } from "./words.js";

const REFRESH_PAUSE_MS = 300;

export function queueView() {
  const body = el("div.stack");
  const nothing = emptyState("merge", "No repository has a session");
  const queues = new Map();

  function update() {
    const shown = live.board.repositories.map((repository) => {
      if (!queues.has(repository.key)) queues.set(repository.key, new Queue(repository.key));
      const queue = queues.get(repository.key);
      queue.update(repository);
      return queue.element;
    });
    arrange(body, shown.length ? shown : [nothing]);
  }
  const explanation = el("p.faint", {}, "Finished work, in the order in which it would land.");
  const heading = el("header.page-heading", {}, el("div", {}, el("h1", {}, "Queue"), explanation));
  return { element: el("div.page", {}, el("div.page-inner", {}, heading, body)), update };
}

class Queue {
  constructor(key) {
    this.key = key;
    this.name = "";
    this.heading = el("header");
    this.entries = el("div");
    this.runs = el("div");
    this.boxes = new Map(); // by the id of a run
    this.element = el("section.card.queue", {}, this.heading, this.entries, this.runs);
    this.refresh = coalescing(() => this.read(), REFRESH_PAUSE_MS);
  }

  update({ name, runs }) {
    this.name = name;
    this.drawRuns(runs);
    if (live.connection === "up") this.refresh();
  }

  async read() {
    try {
      const queue = await call("queue", { repository: this.key });
      const rows = queue.entries.map((entry) => rowOfBranch(this.key, entry.branch));
      redraw(this.heading, [queue.ahead, queue.slots], () => this.headingOf(queue));
      redraw(this.entries, [queue.entries, rows], () => this.list(queue.entries, rows));
    } catch (error) {
      if (error instanceof Lost) return;
      redraw(this.entries, error.message, () => el("p.nobody", {}, `${this.name}: ${error.message}`));
    }
  }

  headingOf({ ahead, slots }) {
    return [
      el("h2", {}, this.name),
      el(
        "span.faint.grows",
        {},
        `${ahead ? "Tested ahead" : "Tested when you land"}, in ${counted(slots.length, "slot")}`,
      ),
      button("Latest output", () => showOutput(this.key, null, `The latest gate run of ${this.name}`), {
        look: "quiet",
      }),
    ];
  }

  list(entries, rows) {
    if (!entries.length) return el("p.nobody", {}, "No finished work is waiting.");
    return el(
      "ol",
      {},
      entries.map((entry, at) => rows[at] && this.entry(entry, rows[at])),
    );
  }

  entry({ base, tip, gates, detail, log }, row) {
    const name = el("a", { href: address("board", row.key) }, el("strong", {}, row.label));
    return el(
      "li",
      {},
      el("p", {}, name, " ", el("span.faint", {}, el("code", {}, short(tip)), ` → ${base}`), " ", hostTag(row.agent)),
      gatesChip(gates) || chip("not tested"),
      reviewChip(row.agent.review),
      el(
        "span.buttons",
        {},
        log && button("Output", () => showOutput(this.key, log, row.label)),
        el("a.button", { href: address("review", row.key) }, "Review"),
        button("Land", () => land(row, tip)),
      ),
      detail && el("pre", {}, detail),
    );
  }

  /** Show the runs under way. Those that have ended stay until another begins, so that their end can be read. */
  drawRuns(runs) {
    if (runs.length) {
      this.boxes = new Map(runs.map((run) => [run.id, this.boxes.get(run.id) ?? this.runBox(run)]));
    }
    for (const { run, element } of this.boxes.values()) {
      const isRunning = runs.length > 0;
      redraw(element.firstChild, isRunning, () => runHeading(run, isRunning));
    }
    arrange(
      this.runs,
      [...this.boxes.values()].map(({ element }) => element),
    );
  }

  runBox(run) {
    return { run, element: el("section.run", {}, el("header"), gateOutput(this.key, run.id)) };
  }
}

function runHeading({ label, slot, began, ahead }, isRunning) {
  return [
    isRunning ? chip([ahead ? "testing ahead " : "testing ", ago(began)], "busy", "spinner") : chip("ended"),
    el("strong", { title: `Slot: ${slot}` }, label),
  ];
}
