// Draws branches in a column, with an arc on the left for each collision and an arrow on the right for each wait.
// Unlike a free layout, this never lets names overlap, stays put as links come and go, and fits a phone.

import { address } from "./addresses.js";
import { stateLook } from "./board/signs.js";
import { svg } from "./dom.js";

const WIDTH = 440;
const NODE_WIDTH = 200;
const NODE_HEIGHT = 34;
const STEP = 52;
const TOP = 36;
const LEFT = (WIDTH - NODE_WIDTH) / 2;
const RIGHT = LEFT + NODE_WIDTH;
const LONGEST_NAME = 23;
const WAITS = ["after", "blocked"];

/** `rowOf` returns the row of a branch, if it is an agent's. */
export function graph(links, rowOf) {
  const names = inGroups(links);
  const middleOf = (name) => TOP + names.indexOf(name) * STEP + NODE_HEIGHT / 2;
  const arcs = links.flatMap(({ kind, branches: [first, ...others] }) =>
    others.map((other) => ({ ends: [first, other], element: arc(kind, middleOf(first), middleOf(other)) })),
  );
  const pickOut = (name) => {
    for (const { ends, element } of arcs) element.classList.toggle("dimmed", name !== null && !ends.includes(name));
  };
  return svg(
    "svg.graph",
    { viewBox: `0 0 ${WIDTH} ${TOP + names.length * STEP}`, role: "group", "aria-label": "Collisions and waits" },
    svg("text.legend", { x: LEFT - 16, y: 18, "text-anchor": "end" }, "collides"),
    svg("text.legend", { x: RIGHT + 16, y: 18 }, "waits for"),
    arcs.map(({ element }) => element),
    names.map((name) => node(name, rowOf(name), middleOf(name), pickOut)),
  );
}

/** List the branches so that those which are linked stand near each other. */
function inGroups(links) {
  const ordered = new Set();
  const visit = (name) => {
    if (ordered.has(name)) return;
    ordered.add(name);
    for (const { branches } of links) {
      if (branches.includes(name)) branches.forEach(visit);
    }
  };
  links.flatMap((link) => link.branches).forEach(visit);
  return [...ordered];
}

function arc(kind, from, to) {
  const reach = Math.min(26 + 26 * Math.sqrt(Math.abs(to - from) / STEP), LEFT * 1.25);
  if (!WAITS.includes(kind)) {
    const curve = `M${LEFT} ${from}C${LEFT - reach} ${from} ${LEFT - reach} ${to} ${LEFT} ${to}`;
    const ends = [from, to].map((y) => svg("circle", { cx: LEFT - 1, cy: y, r: 4 }));
    return svg(`g.arc.link-${kind}`, {}, svg("path", { d: curve }), ends);
  }
  const start = from + Math.sign(to - from) * 6; // so that an arrow which leaves does not hide one that arrives
  const curve = `M${RIGHT} ${start}C${RIGHT + reach} ${start} ${RIGHT + reach + 8} ${to} ${RIGHT + 8} ${to}`;
  const head = svg("polygon", { points: `${RIGHT + 1},${to} ${RIGHT + 10},${to - 5} ${RIGHT + 10},${to + 5}` });
  return svg(`g.arc.link-${kind}`, {}, svg("path", { d: curve }), head);
}

function node(name, row, middle, pickOut) {
  const label = row?.label ?? name;
  const shown = label.length > LONGEST_NAME ? `${label.slice(0, LONGEST_NAME - 1)}…` : label;
  const attributes = {
    href: row && address("board", row.key),
    onmouseenter: () => pickOut(name),
    onmouseleave: () => pickOut(null),
    onfocus: () => pickOut(name),
    onblur: () => pickOut(null),
  };
  return svg(
    row ? "a.node" : "g.node.base",
    attributes,
    svg("title", {}, row ? `${label}: ${row.state}` : label),
    svg("rect", { x: LEFT, y: middle - NODE_HEIGHT / 2, width: NODE_WIDTH, height: NODE_HEIGHT, rx: 9 }),
    svg(`circle.state.${row ? stateLook(row).tone : ""}`, { cx: LEFT + 17, cy: middle, r: 4 }),
    svg("text", { x: LEFT + 30, y: middle + 4.5 }, shown),
  );
}
