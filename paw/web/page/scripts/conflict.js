// One conflict: each branch's version of the lines that do not merge, side by side.

import { address } from "./addresses.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { rowOfBranch } from "./live.js";
import { fileName } from "./review/file.js";
import { code } from "./review/lines.js";
import { call } from "./server.js";
import { button, chip, emptyState } from "./widgets.js";
import { counted } from "./words.js";

export function conflictView(repository, one = "", other = "") {
  const body = el("div.stack");

  async function load() {
    fill(body, emptyState("spinner", "Merging their present work…"));
    try {
      const { files, more_files: more } = await call("conflict", { repository, one, other });
      fill(
        body,
        files.map((file) => fileBox(file, [one, other])),
        more.length && el("p.faint", {}, `They also conflict in ${more.join(", ")}.`),
        !files.length && emptyState("done", "These two merge cleanly now"),
      );
    } catch (error) {
      fill(body, emptyState("alert", error.message));
    }
  }

  const name = (branch) => {
    const row = rowOfBranch(repository, branch);
    return row ? el("a", { href: address("board", row.key) }, branch) : branch;
  };
  const heading = el(
    "header.page-heading",
    {},
    el("a.button.quiet.square", { href: address("map"), "aria-label": "Back to the map" }, icon("back")),
    el(
      "div",
      {},
      el("h1", {}, name(one), " conflicts with ", name(other)),
      el("p.faint", {}, "Both sides as they are now, with what is not committed yet."),
    ),
    button("Look again", load),
  );
  load();
  return { element: el("div.page", {}, el("div.page-inner.broad", {}, heading, body)), update: () => {} };
}

function fileBox(file, branches) {
  const title = el("div.file-title", {}, fileName(file), file.kind !== "contents" && chip(file.kind, "bad"));
  const sides = file.sides.map((side, at) => el("div.side", {}, el("h3", {}, branches[at]), sideLines(side)));
  return el("section.file", {}, el("header.file-heading", {}, title), el("div.sides", {}, sides));
}

function sideLines({ exists, lines, left_out: leftOut }) {
  if (!exists) return el("p.rest", {}, "It has no such file.");
  if (!lines) return el("p.rest", {}, "Its version is not text, or is too large to show.");
  const drawn = lines.map((line, at) => [
    at > 0 && line.number > lines[at - 1].number + 1 && el("div.hunk", {}, "⋯"),
    el(`div.line.${line.clashes ? "clashing" : ""}`, {}, el("span.number", {}, String(line.number)), code(line)),
  ]);
  return el("div.lines", {}, drawn, leftOut && el("div.hunk", {}, `and ${counted(leftOut, "more line")}`));
}
