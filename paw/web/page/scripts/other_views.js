// The views besides the board, which need not wait for them to load.

import { attemptsView } from "./attempts.js";
import { conflictView } from "./conflict.js";
import { mapView } from "./map.js";
import { queueView } from "./queue.js";
import { reviewView } from "./review/view.js";

export const OTHER_VIEWS = new Map([
  ["review", reviewView],
  ["map", mapView],
  ["conflict", conflictView],
  ["queue", queueView],
  ["attempts", attemptsView],
]);
