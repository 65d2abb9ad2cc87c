// Draws the rows of a diff, unified or side by side. Each line that takes a comment has a side and a number.

import { el } from "../dom.js";
import { counted } from "../words.js";

const SIGNS = { added: "+", removed: "−", context: "" };

/** Draw a line's text, in its colours and with its changed words marked. */
export function code(side) {
  const pieces = side.pieces.map(([text, role, isMarked]) => {
    if (!role && !isMarked) return text;
    return el(`${isMarked ? "mark" : "span"}.${role && `syntax-${role}`}`, {}, text);
  });
  const remarks = [
    side.left_out && `${counted(side.left_out, "more character")} not shown`,
    side.unended && "no newline at the end",
  ];
  const shownRemarks = remarks.filter(Boolean).map((text) => el("span.unended", {}, text));
  return el("code", {}, pieces, shownRemarks);
}

export function unified(rows) {
  const drawn = [];
  let added = []; // these wait for the last of the removed lines that they replace
  for (const row of rows) {
    if (row.kind === "change") {
      if (row.old) drawn.push(line("removed", row.old, [row.old.number, ""]));
      if (row.new) added.push(line("added", row.new, ["", row.new.number]));
      continue;
    }
    drawn.push(...added);
    added = [];
    drawn.push(row.kind === "hunk" ? hunk(row) : line("context", row.new, [row.old.number, row.new.number]));
  }
  return [...drawn, ...added];
}

export function sideBySide(rows) {
  return rows.map((row) => {
    if (row.kind === "hunk") return hunk(row);
    if (row.kind === "context") {
      const copy = line("context", row.new, [row.old.number]);
      copy.classList.add("copy");
      return el("div.pair", {}, copy, line("context", row.new, [row.new.number]));
    }
    const left = row.old ? line("removed", row.old, [row.old.number]) : el("div.gap");
    const right = row.new ? line("added", row.new, [row.new.number]) : el("div.gap");
    return el("div.pair", {}, left, right);
  });
}

function hunk(row) {
  return el("div.hunk", {}, row.text);
}

function line(kind, side, numbers) {
  return el(
    `div.line.${kind}`,
    { "data-side": kind === "removed" ? "old" : "new", "data-number": side.number },
    numbers.map((number) => el("span.number", {}, String(number))),
    el("span.sign", {}, SIGNS[kind]),
    code(side),
  );
}
