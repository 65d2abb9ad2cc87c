// The board's rows, in groups, with those that need the person first.

import { address } from "../addresses.js";
import { arrange, el, redraw } from "../dom.js";
import { live, repositoryName } from "../live.js";
import { ago } from "../widgets.js";
import { chips, hostTag, stateIcon, stateLook } from "./signs.js";

const GROUPS = ["Needs you", "Out of reach", "Ready for review", "Working", "At rest", "Queued", "Landed"];

function groupOf(row) {
  if (row.urgent) return "Needs you";
  if (row.state === "unreachable") return "Out of reach";
  if (["working", "starting"].includes(row.state)) return "Working";
  if (row.state === "landed") return "Landed";
  if (row.state === "queued") return "Queued";
  if (row.agent?.done && row.agent.ahead && !row.agent.rejected) return "Ready for review";
  return "At rest";
}

export class List {
  constructor(onPick) {
    this.element = el("div.groups");
    this.onPick = onPick;
    this.links = new Map(); // by the key of a row
    this.sections = new Map(GROUPS.map((name) => [name, el("section.group", {}, el("h2"), el("div.rows"))]));
    this.sections.get("Needs you").classList.add("urgent");
  }

  /** Draw these rows, and return them in the order in which they stand. */
  draw(rows) {
    const focused = document.activeElement;
    const links = new Map(rows.map((row) => [row.key, this.linkFor(row)]));
    const sections = [];
    const ordered = [];
    for (const [name, section] of this.sections) {
      const members = rows.filter((row) => groupOf(row) === name);
      const [heading, list] = section.children;
      redraw(heading, members.length, () => [name, el("span.faint", {}, String(members.length))]);
      arrange(
        list,
        members.map((row) => links.get(row.key)),
      );
      if (members.length) sections.push(section);
      ordered.push(...members);
    }
    arrange(this.element, sections);
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
    this.links = links;
    return ordered;
  }

  /** Mark the selected row. It is the only one at which Tab stops. */
  mark(key) {
    for (const [other, link] of this.links) {
      link.setAttribute("aria-current", String(other === key));
      link.tabIndex = other === key ? 0 : -1;
    }
  }

  linkFor(row) {
    const onclick = (event) => this.onPick(row.key, event);
    const link = this.links.get(row.key) ?? el("a.row", { href: address("board", row.key), onclick });
    const repository = live.board.repositories.length > 1 ? repositoryName(row.repository) : "";
    redraw(link, [row, repository], () => cells(row, repository));
    return link;
  }
}

function cells(row, repository) {
  const agent = row.agent;
  const said = agent?.last_words || row.task;
  return [
    stateIcon(row),
    el(
      "span.row-name",
      {},
      el("strong", {}, row.label),
      agent?.unread &&
        el("span.unread", { role: "img", "aria-label": "unread", title: "A reply that you have not seen" }),
      repository && el("span.tag", {}, repository),
      hostTag(agent),
    ),
    el("span.row-chips", {}, agent && chips(agent)),
    el(
      "span.row-said",
      {},
      row.remark && el("span.remark", {}, row.remark),
      said && el("span", {}, said),
    ),
    el("span.row-state", {}, stateLook(row).name, " ", ago(row.since)),
    el("span.row-spent", {}, agent?.tokens ? `${agent.tokens} tokens` : row.cli),
  ];
}
