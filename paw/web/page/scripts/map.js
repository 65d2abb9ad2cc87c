// Who collides with whom and who waits for whom: a picture for each repository, beside the same in words.

import { address } from "./addresses.js";
import { el, redraw } from "./dom.js";
import { showOutput } from "./gate_output.js";
import { graph } from "./graph.js";
import { icon } from "./icons.js";
import { live, rowOfBranch } from "./live.js";
import { call } from "./server.js";
import { notice, reporting } from "./shell/tray.js";
import { button, emptyState } from "./widgets.js";
import { counted } from "./words.js";

const WORDING = {
  conflict: ["clash", "conflicts with"],
  breaks: ["alert", "fails the gates together with"],
  after: ["clock", "starts after"],
  blocked: ["stopped", "is blocked by"],
};

export function mapView() {
  const body = el("div.stack");
  const scanAll = reporting(async () => {
    await Promise.all(live.board.repositories.map(scan));
    notice("The radar has looked at every worktree.");
  });
  // Only a broker keeps the conflicts current.
  live.board.repositories.filter(({ broker }) => broker !== "up").forEach(reporting(scan));

  const heading = el(
    "header.page-heading",
    {},
    el("div", {}, el("h1", {}, "Map"), el("p.faint", {}, "Who collides with whom, and who waits for whom.")),
    button("Look now", scanAll),
  );
  function update() {
    const linked = live.board.repositories.filter(({ links }) => links.length);
    const states = live.board.rows.map((row) => [row.key, row.state, row.agent?.done]);
    redraw(body, [linked, states], () => (linked.length ? linked.map(repositoryBox) : allClear()));
  }
  return { element: el("div.page", {}, el("div.page-inner", {}, heading, body)), update };
}

async function scan({ key }) {
  const { unread } = await call("scan", { repository: key });
  for (const reason of unread) notice(`The radar could not read ${reason}`, true);
}

function allClear() {
  return emptyState(
    "done",
    "All clear",
    el("p", {}, "No agent’s work collides with another’s, and none waits for one."),
  );
}

function repositoryBox({ key, name, links }) {
  const linked = new Set(links.flatMap((link) => link.branches));
  const others = live.board.rows.filter((row) => row.repository === key && row.agent && !linked.has(row.agent.branch));
  return el(
    "section.card",
    {},
    el(
      "header",
      {},
      el("h2", {}, name),
      others.length && el("span.faint", {}, `${counted(others.length, "other agent")} in the clear`),
    ),
    el(
      "div.map",
      {},
      graph(links, (branch) => rowOfBranch(key, branch)),
      el(
        "ul.links",
        {},
        links.map((link) => inWords(key, link)),
      ),
    ),
  );
}

function inWords(repository, { kind, branches, about, log }) {
  const [symbol, verb] = WORDING[kind];
  const [first, ...others] = branches;
  return el(
    `li.link-${kind}`,
    {},
    icon(symbol),
    el(
      "div",
      {},
      el("p", {}, el("strong", {}, first), ` ${verb} `, el("strong", {}, others.join(", "))),
      about.length && el("p.faint.about", {}, about.join(", ")),
    ),
    kind === "conflict" && el("a.button", { href: address("conflict", repository, ...branches) }, "Both sides"),
    log && button("Output", () => showOutput(repository, log, branches.join(" + "))),
  );
}
