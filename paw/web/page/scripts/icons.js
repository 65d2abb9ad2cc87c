// The icons, each as the strokes of a 16 by 16 drawing.

import { svg } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";
const STROKES = {
  alert: "M8 2.2l6.3 11H1.7zM8 6.5v3M8 11.3v.1",
  back: "M10 3L5 8l5 5",
  check: "M3 8.5l3.2 3.2L13 4.5",
  clash: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  clock: `${RING}M8 5v3l2 1.5`,
  close: "M4 4l8 8M12 4l-8 8",
  comment: "M2.5 3h11v8H8l-3 2.5V11H2.5z",
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  down: "M4 6l4 4 4-4",
  files: "M3 4h10M3 8h10M3 12h10",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  help: `${RING}M6.3 6.5a1.7 1.7 0 1 1 2.5 1.5c-.5.3-.8.6-.8 1.2M8 11.2v.1`,
  host: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.1M5 11h.1",
  idle: RING,
  merge:
    "M4.5 5.5V14M4.5 2.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3zM4.5 5.5C5 8.5 7 9.5 10.5 9.5M12 8a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3z",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14",
  spinner: "M8 2a6 6 0 1 1-6 6",
  stopped: `${RING}M6.5 6v4M9.5 6v4`,
  theme: "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.8 4.8 0 0 0 7.1 7.1z",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6",
};

export function icon(name) {
  return svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: STROKES[name] }),
  );
}
