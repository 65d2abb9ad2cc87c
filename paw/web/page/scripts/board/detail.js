// All that the board says of the selected agent, and its buttons.

import { address } from "../addresses.js";
import { el, redraw } from "../dom.js";
import { icon } from "../icons.js";
import { repositoryName } from "../live.js";
import { call, subject } from "../server.js";
import { reporting } from "../shell/tray.js";
import { ago, button, chip } from "../widgets.js";
import { counted, short } from "../words.js";
import * as actions from "./actions.js";
import { Composer } from "./composer.js";
import { Preview } from "./preview.js";
import { chips, stateLook } from "./signs.js";

const NOT_RUNNING = ["stopped", "exited", "missing"];

export class Detail {
  constructor(row) {
    this.row = row;
    this.heading = el("header.detail-heading");
    this.news = el("div.detail-part");
    this.facts = el("dl.facts");
    this.preview = new Preview();
    this.composer = new Composer(row);
    const { dialog, output, task } = this.preview;
    const body = el("div.detail-body", {}, dialog, this.news, this.facts, task, output);
    this.element = el("div.detail-inner", {}, this.heading, body, this.composer.element);
  }

  isAbout(row) {
    return row.key === this.row.key && row.agent?.uid === this.row.agent?.uid;
  }

  update(row) {
    this.row = row;
    redraw(this.heading, row, () => heading(row));
    redraw(this.news, row, () => news(row));
    redraw(this.facts, row.agent, () => row.agent && facts(row));
    this.preview.update(row);
    this.composer.update(row);
  }

  close() {
    this.preview.close();
  }

  markRead() {
    const row = this.row;
    if (!row.agent?.unread) return;
    // If this fails the mark stays, which is all that the person needs to know.
    call("mark-read", { ...subject(row), row: row.key, reply_id: row.agent.reply_id }).catch(() => {});
  }

  focusText() {
    this.markRead();
    this.composer.text.focus();
  }

  focusAnswer() {
    if (!this.preview.focusDialog()) this.focusText();
  }
}

function heading(row) {
  const { name, symbol, tone } = stateLook(row);
  return [
    el(
      "div.detail-title",
      {},
      el("a.button.quiet.square.back", { href: address("board"), "aria-label": "Back to the board" }, icon("back")),
      el("h1", {}, row.label),
    ),
    el("div.chips", {}, chip([name, " ", ago(row.since)], tone, symbol), row.agent && chips(row.agent)),
    el("div.buttons", {}, row.agent ? buttons(row) : dismissal(row)),
  ];
}

function buttons(row) {
  const agent = row.agent;
  const hasWork = Boolean(agent.ahead) && row.state !== "landed";
  const act = (label, action, key, look = "") => button(label, () => action(row), { key, look });
  const isRunning = !NOT_RUNNING.includes(row.state);
  return [
    agent.interrupted && act("Continue", actions.goOn, "c", "primary"),
    hasWork && [
      el(`a.button.${row.urgent ? "" : "primary"}`, { href: address("review", row.key), title: "Key: R" }, "Review"),
      act("Verify", actions.verify, "v"),
      act("Land", actions.land, "L"),
      act("Pull request", actions.propose, "P"),
    ],
    agent.group &&
      el("a.button", { href: address("attempts", row.repository, agent.group), title: "Key: C" }, "Compare"),
    isRunning ? act("Stop", actions.stop, "s") : act("Restart", actions.restart, "r"),
    act("Remove", actions.remove, "x", "quiet"),
  ];
}

function dismissal(row) {
  const dismiss = reporting((question) => call("dismiss", { ...subject(row), question: question.key }));
  return row.questions.map((question) => button("Dismiss", () => dismiss(question)));
}

function news(row) {
  const agent = row.agent;
  const isSaidElsewhere = row.questions.length || row.at_dialog;
  return [
    row.questions.map(({ text }) => el("section.callout.warn", {}, el("h3", {}, "It asks"), el("p.prose", {}, text))),
    row.remark && !isSaidElsewhere && el("p.prose.faint", {}, row.remark),
    agent?.conflicts.map((other) =>
      troubleLink(
        address("conflict", row.repository, agent.branch, other),
        ["Conflicts with ", el("strong", {}, other)],
        "Both sides",
      ),
    ),
    agent?.breaks_with.length &&
      troubleLink(
        address("map"),
        ["Fails the gates together with ", el("strong", {}, agent.breaks_with.join(", "))],
        "Map",
      ),
    agent?.gates === "failed" && troubleLink(address("queue"), "Its last commit failed the gates", "Queue"),
    agent?.reply && el("section", {}, el("h3", {}, "Last reply"), el("p.prose.reply", {}, agent.reply)),
  ];
}

function troubleLink(href, words, destination) {
  return el("a.callout.bad.trouble-link", { href }, el("span", {}, words), el("span.more", {}, destination));
}

function facts(row) {
  const agent = row.agent;
  const work = [
    agent.ahead && `${counted(agent.ahead, "commit")}, to ${short(agent.tip)}`,
    agent.dirty && "uncommitted changes",
    agent.behind && row.state !== "landed" && `${agent.behind} behind`,
  ];
  const listed = {
    Branch: `${agent.branch} → ${agent.base}`,
    Work: work.filter(Boolean).join("; "),
    Where: [repositoryName(row.repository), agent.host].filter(Boolean).join(" on "),
    CLI: [row.cli, agent.model, agent.tokens && `${agent.tokens} tokens`].filter(Boolean).join(", "),
    Ports: Object.entries(agent.ports)
      .map(([name, port]) => `${name}=${port}`)
      .join(" "),
    Request: requestLink(agent),
  };
  const known = Object.entries(listed).filter(([, value]) => value);
  return known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
}

/** Link to an agent's pull request. Its address comes from a remote, so only a web page's will do. */
function requestLink({ request, request_url: url }) {
  if (!/^https?:\/\//.test(url ?? "")) return request;
  return el("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, url);
}
