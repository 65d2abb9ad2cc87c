// The small parts that every view uses.

import { el } from "./dom.js";
import { icon } from "./icons.js";
import { now } from "./live.js";
import { keep, recall } from "./storage.js";
import { age } from "./words.js";

/**
 * Make a button. `look` is a class such as "primary", and `key` its keyboard shortcut. Unless it `repeats`, it ignores
 * the second click of a double click, which may have been aimed at whatever stood there before the first.
 */
export function button(label, act, { look = "", symbol = null, key = null, disabled = false, repeats = false } = {}) {
  const onclick = (event) => (repeats || event.detail < 2) && act(event);
  const attributes = { type: "button", onclick, disabled, "aria-keyshortcuts": key, title: key && `Key: ${key}` };
  return el(`button.button.${look}`, attributes, symbol && icon(symbol), el("span", {}, label));
}

export function iconButton(label, symbol, onclick) {
  return el("button.button.quiet.square", { type: "button", onclick, title: label, "aria-label": label }, icon(symbol));
}

/** Make a label. `tone` is good, bad, warn, busy, accent or nothing. */
export function chip(text, tone = "", symbol = null) {
  return el(`span.chip.${tone}`, {}, symbol && icon(symbol), el("span", {}, text));
}

/** Make a row of buttons of which one is chosen. `options` are pairs of a value and its label. */
export function switcher(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    el("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
  );
  return el("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function searchBox(label, oninput) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, oninput });
  return { input, element: el("label.search", {}, icon("search"), input) };
}

/** Make a text area whose text outlasts a reload, under `name`, and is the same in every tab. */
export function keptText(name, attributes) {
  const area = el("textarea", { ...attributes, "data-kept": name, oninput: () => keep(name, area.value || null) });
  area.value = recall(name, "");
  return area;
}

addEventListener("storage", ({ key }) => {
  for (const area of document.querySelectorAll("textarea[data-kept]")) {
    if (area.dataset.kept === key) area.value = recall(key, "");
  }
});

export function isSubmitKey(event) {
  return event.key === "Enter" && (event.ctrlKey || event.metaKey);
}

export function lineCounts(added, removed) {
  return el("span.counts", {}, el("span.plus", {}, `+${added}`), el("span.minus", {}, `−${removed}`));
}

export function emptyState(symbol, heading, ...explanation) {
  return el("div.empty", {}, icon(symbol), el("h2", {}, heading), explanation);
}

/** Show the time since a moment, and keep that current. */
export function ago(since) {
  return el("time", { "data-since": since }, age(now() - since));
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-since]")) {
    const text = age(now() - time.dataset.since);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);
