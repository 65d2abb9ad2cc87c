// The bar at the top, and the count in the tab's title.

import { address, go, here } from "../addresses.js";
import { newTask } from "../board/new_task.js";
import { undoDialog } from "../board/undo.js";
import { el, redraw } from "../dom.js";
import { listen, live } from "../live.js";
import { keep, recall } from "../storage.js";
import { button, iconButton } from "../widgets.js";
import { showKeys, useEverywhere } from "./keys.js";

const TAB_OF_VIEW = new Map([
  ["map", "map"],
  ["conflict", "map"],
  ["queue", "queue"],
]);

export function header() {
  const tabs = el("nav.tabs", { "aria-label": "Views" });
  const update = () => drawTabs(tabs);
  listen(update);
  addEventListener("hashchange", update);
  update();
  document.documentElement.dataset.theme = recall("theme", "");
  useEverywhere([
    { keys: ["B"], label: "Go to the board", run: () => go("board") },
    { keys: ["M"], label: "Go to the map", run: () => go("map") },
    { keys: ["Q"], label: "Go to the queue", run: () => go("queue") },
    { keys: ["n"], label: "Add a task", run: newTask },
    { keys: ["U"], label: "Undo", run: undoDialog },
    { keys: ["?"], label: "List the keys", run: showKeys },
  ]);
  const logo = el("img", { src: document.querySelector("link[rel=icon]").href, alt: "" });
  return el(
    "header.top",
    {},
    el("a.brand", { href: address("board") }, logo, el("span", {}, "git-paw")),
    tabs,
    iconButton("Keys", "help", showKeys),
    iconButton("Light or dark", "theme", switchTheme),
    iconButton("Undo", "undo", undoDialog),
    button("New task", newTask, { look: "primary", symbol: "plus", key: "n" }),
  );
}

function drawTabs(tabs) {
  const urgent = live.board?.rows.filter((row) => row.urgent).length ?? 0;
  const links = live.board?.repositories.flatMap((repository) => repository.links) ?? [];
  const conflicts = links.filter((link) => ["conflict", "breaks"].includes(link.kind)).length;
  const runs = live.board?.repositories.flatMap((repository) => repository.runs) ?? [];
  const current = TAB_OF_VIEW.get(here()[0]) ?? "board";
  const listed = [
    ["board", "Board", urgent, "warn"],
    ["map", "Map", conflicts, "bad"],
    ["queue", "Queue", runs.length, "busy"],
  ];
  redraw(tabs, [listed, current], () =>
    listed.map(([name, label, count, tone]) =>
      el(
        "a",
        { href: address(name), "aria-current": name === current && "page" },
        label,
        count && el(`span.count.${tone}`, {}, String(count)),
      ),
    ),
  );
  document.title = titleFor(urgent);
}

function titleFor(urgent) {
  if (["lost", "locked"].includes(live.connection)) return "git-paw (not connected)";
  return urgent ? `(${urgent}) git-paw` : "git-paw";
}

/** Switch to the other theme. Choosing the system's own means following the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (recall("theme", "") || system) === "dark" ? "light" : "dark";
  keep("theme", other === system ? null : other);
  document.documentElement.dataset.theme = recall("theme", "");
}
