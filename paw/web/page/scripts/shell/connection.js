// Says when what the page shows is no longer live.

import { el, redraw } from "../dom.js";
import { icon } from "../icons.js";
import { listen, live } from "../live.js";
import { emptyState } from "../widgets.js";

export function connectionBanner() {
  const banner = el("div.connection", { role: "alert" });
  listen(() => {
    document.body.dataset.connection = live.connection;
    const said = message();
    redraw(banner, said, () => said && [icon("alert"), el("p", {}, el("strong", {}, said[0]), " ", said[1])]);
  });
  return banner;
}

/** Return a headline and the rest, or null while all is well. */
function message() {
  if (live.connection === "up") {
    return live.board?.trouble ? ["Not everything is shown.", live.board.trouble] : null;
  }
  const asOf = live.heardAt ? `This is how things stood at ${live.heardAt.toLocaleTimeString()}. ` : "";
  const kept = `${asOf}What you have written is kept.`;
  if (live.connection === "lost") return ["Lost the server, and trying again.", kept];
  if (!live.board) return null;
  return ["The server has been restarted: open the new address that it printed.", kept];
}

export function lockedOut() {
  return emptyState(
    "stopped",
    "This browser has no key yet",
    el("p", {}, "Each address works once. For a new one, press Enter where ", el("code", {}, "git paw web"), " runs."),
  );
}
