// Starts the page, and shows the view that the address names.
//
// A view is made from the rest of the address. It has an `element`, its `keys`, and `update`, which is called with
// each piece of news. With `move` it takes another address of its own, and `close` is called when it goes.

import { here } from "./addresses.js";
import { attemptsView } from "./attempts.js";
import { boardView } from "./board/view.js";
import { conflictView } from "./conflict.js";
import { el, fill } from "./dom.js";
import { askAgain, follow, listen, live } from "./live.js";
import { mapView } from "./map.js";
import { queueView } from "./queue.js";
import { reviewView } from "./review/view.js";
import { enter } from "./server.js";
import { connectionBanner, lockedOut } from "./shell/connection.js";
import { header } from "./shell/header.js";
import { useKeys } from "./shell/keys.js";
import { tray } from "./shell/tray.js";

const VIEWS = new Map([
  ["board", boardView],
  ["review", reviewView],
  ["map", mapView],
  ["conflict", conflictView],
  ["queue", queueView],
  ["attempts", attemptsView],
]);

const main = el("main");
let view = null;
let viewName = null;

function showView() {
  const [given, ...parts] = here();
  const name = VIEWS.has(given) ? given : "board";
  if (name === viewName && view.move) {
    view.move(...parts);
    return;
  }
  view?.close?.();
  view = VIEWS.get(name)(...parts);
  viewName = name;
  fill(main, view.element);
  useKeys(view.keys ?? []);
  view.update();
}

function update() {
  if (view) {
    view.update();
  } else if (live.board) {
    showView();
  } else if (live.connection === "locked" && !main.firstChild) {
    fill(main, lockedOut());
  }
}

addEventListener("hashchange", async () => {
  if (location.hash.startsWith("#key=")) {
    await enter();
    askAgain();
  }
  if (live.board) showView();
});

await enter();
document.body.append(header(), connectionBanner(), main, tray());
listen(update);
follow();
