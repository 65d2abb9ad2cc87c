// The board: the list of every repository's agents, beside the selected one's details.

import { address, go } from "../addresses.js";
import { el, fill, redraw } from "../dom.js";
import { findRow, live, repositoryName } from "../live.js";
import { button, chip, emptyState, searchBox } from "../widgets.js";
import { counted } from "../words.js";
import * as actions from "./actions.js";
import { Detail } from "./detail.js";
import { List } from "./list.js";
import { newTask } from "./new_task.js";
import { noteRepository } from "./repositories.js";
import { stateLook } from "./signs.js";

const SIDE_BY_SIDE = matchMedia("(min-width: 960px)");
let lastSelected = null;

export function boardView(key) {
  return new BoardView(key);
}

class BoardView {
  constructor(key) {
    this.selected = key ?? lastSelected;
    this.rows = [];
    this.detail = null;
    this.list = new List((picked, event) => this.pick(picked, event));
    this.search = searchBox("Filter by name, repository, host or state", () => this.update());
    this.summary = el("p.summary");
    this.nothing = el("div");
    this.side = el("aside.detail", { "aria-label": "The selected agent" });
    const tools = el("div.board-tools", {}, this.search.element, this.summary);
    this.element = el("div.board", {}, el("div.board-list", {}, tools, this.list.element, this.nothing), this.side);
    this.element.classList.toggle("opened", Boolean(key));

    const onAgent = (action) => () => this.row?.agent && action(this.row);
    this.keys = [
      { keys: ["j", "ArrowDown"], label: "Next agent", run: () => this.step(1) },
      { keys: ["k", "ArrowUp"], label: "Previous agent", run: () => this.step(-1) },
      { keys: ["/"], label: "Filter", run: () => this.search.input.focus() },
      { keys: ["A"], label: "Answer its dialog or question", run: () => this.open()?.focusAnswer() },
      { keys: ["t"], label: "Tell it something", run: () => this.open()?.focusText() },
      { keys: ["R"], label: "Review it", run: onAgent((row) => go("review", row.key)) },
      { keys: ["C"], label: "Compare it with its rivals", run: onAgent(compare) },
      { keys: ["v"], label: "Verify it", run: onAgent(actions.verify) },
      { keys: ["L"], label: "Land it", run: onAgent((row) => row.agent.tip && actions.land(row)) },
      { keys: ["P"], label: "Open its pull request", run: onAgent((row) => row.agent.tip && actions.propose(row)) },
      { keys: ["c"], label: "Continue it, if it was cut off", run: onAgent(actions.goOn) },
      { keys: ["s"], label: "Stop it", run: onAgent(actions.stop) },
      { keys: ["r"], label: "Restart it", run: onAgent(actions.restart) },
      { keys: ["x"], label: "Remove it", run: onAgent(actions.remove) },
    ];
  }

  get row() {
    return findRow(this.selected);
  }

  update() {
    const all = live.board.rows;
    const words = this.search.input.value.toLowerCase().split(/\s+/);
    this.rows = this.list.draw(all.filter((row) => matches(row, words)));
    if (!this.rows.some((row) => row.key === this.selected)) {
      this.selected = this.rows[0]?.key ?? null;
      this.element.classList.remove("opened");
    }
    redraw(this.summary, [all.length, live.board.repositories], summary);
    redraw(this.nothing, [all.length > 0, this.rows.length > 0], () => !this.rows.length && nothingShown(all.length));
    this.element.classList.toggle("bare", !all.length);
    this.showSelected();
  }

  move(key) {
    this.element.classList.toggle("opened", Boolean(key));
    this.selected = key ?? this.selected;
    this.update();
    if (key) this.detail?.markRead();
  }

  close() {
    this.detail?.close();
  }

  /** Select a row. Only where its details cover the list is that a step in the browser's history. */
  pick(key, event) {
    if (!SIDE_BY_SIDE.matches) return;
    event?.preventDefault();
    history.replaceState(null, "", address("board", key));
    this.move(key);
  }

  step(by) {
    const at = this.rows.findIndex((row) => row.key === this.selected);
    const next = this.rows[at + by] ?? this.rows[at];
    if (!next) return;
    this.selected = next.key;
    this.showSelected();
    this.pick(next.key);
    this.list.links.get(next.key).focus();
  }

  open() {
    this.element.classList.toggle("opened", Boolean(this.detail));
    return this.detail;
  }

  showSelected() {
    const row = this.row;
    lastSelected = this.selected;
    this.list.mark(this.selected);
    if (this.detail && !(row && this.detail.isAbout(row))) {
      this.detail.close();
      this.detail = null;
      fill(this.side);
    }
    if (!row) return;
    if (!this.detail) {
      this.detail = new Detail(row);
      fill(this.side, this.detail.element);
    }
    noteRepository(row.repository);
    this.detail.update(row);
  }
}

function compare(row) {
  if (row.agent.group) go("attempts", row.repository, row.agent.group);
}

function matches(row, words) {
  const facts = [row.label, row.agent?.branch, repositoryName(row.repository), row.agent?.host, row.cli];
  const text = [...facts, row.state, stateLook(row).name, row.remark].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function summary() {
  const { rows, repositories } = live.board;
  const agents = counted(rows.filter((row) => row.agent).length, "agent");
  const place = repositories.length === 1 ? repositories[0].name : `${repositories.length} repositories`;
  const troubles = [];
  for (const { name, status, broker } of repositories) {
    if (status !== "active") {
      troubles.push(chip(`${name}: ${status}`, "warn"));
    } else if (broker === "down") {
      troubles.push(chip(`${name}: broker down`, "bad"));
    }
  }
  return [troubles, el("span", {}, `${agents} in ${place}`)];
}

function nothingShown(hasRows) {
  if (hasRows) return emptyState("search", "No agent matches");
  return emptyState(
    "idle",
    "No agents yet",
    el(
      "p",
      {},
      "Hand out a task here, or run ",
      el("code", {}, "git paw start"),
      " in a repository. Its agents appear at once.",
    ),
    button("New task", newTask, { look: "primary", symbol: "plus" }),
  );
}
