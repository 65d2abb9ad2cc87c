// Starts the page, and shows the view that the address names.
//
// A view is made from the rest of the address. It has an `element`, its `keys`, and `update`, which is called with
// each piece of news. With `move` it takes another address of its own, and `close` is called when it goes.

import { here } from "./addresses.js";
import { boardView } from "./board/view.js";
import { el, fill } from "./dom.js";
import { askAgain, follow, listen, live } from "./live.js";
import { enter } from "./server.js";
import { connectionBanner, lockedOut } from "./shell/connection.js";
import { header } from "./shell/header.js";
import { useKeys } from "./shell/keys.js";
import { tray } from "./shell/tray.js";

const views = new Map([["board", boardView]]);
const main = el("main");
let view = null;
let viewName = null;

async function loadOtherViews() {
  const { OTHER_VIEWS } = await import("./other_views.js");
  for (const [name, make] of OTHER_VIEWS) views.set(name, make);
}

function needsOtherViews() {
  const [name] = here();
  return Boolean(name) && !views.has(name);
}

function showView() {
  const [given, ...parts] = here();
  const name = views.has(given) ? given : "board";
  if (name === viewName && view.move) {
    view.move(...parts);
  } else {
    view?.close?.();
    view = views.get(name)(...parts);
    viewName = name;
    fill(main, view.element);
    view.update();
  }
  useKeys(view.keys ?? []);
}

function update() {
  if (view) {
    view.update();
  } else if (live.board) {
    showView();
    requestAnimationFrame(() => setTimeout(loadOtherViews));
  } else if (live.connection === "locked" && !main.firstChild) {
    fill(main, lockedOut());
  }
}

addEventListener("hashchange", async (event) => {
  if (location.hash.startsWith("#key=")) {
    await enter(event.oldURL); // the view stays, so that a review hands over what it has kept
    askAgain();
    return;
  }
  if (needsOtherViews()) {
    useKeys([]); // what is pressed meanwhile is not meant for the view that is still shown
    await loadOtherViews();
  }
  if (live.board) showView();
});

await enter();
if (needsOtherViews()) await loadOtherViews();
document.body.append(header(), connectionBanner(), main, tray());
listen(update);
follow();
