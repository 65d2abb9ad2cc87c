// The review's files as a tree. A folder that holds only one folder shares its line with that.

import { el, redraw } from "../dom.js";
import { icon } from "../icons.js";
import { lineCounts, searchBox } from "../widgets.js";

export class Tree {
  /** `choose` is called with the file that the person picks. */
  constructor(files, choose) {
    this.choose = choose;
    this.leaves = new Map();
    this.current = null;
    this.progress = el("div.progress");
    this.search = searchBox("Find a file", () => this.filter());
    this.search.input.addEventListener("keydown", (event) => event.key === "Enter" && this.chooseFirst());
    const branches = el("div.branches", {}, this.contents(nested(files)));
    this.element = el("nav.tree", { "aria-label": "Files" }, this.search.element, this.progress, branches);
  }

  /** Show which files are viewed, and how many comments each has. */
  update(isViewed, comments) {
    let viewed = 0;
    for (const [file, leaf] of this.leaves) {
      const count = comments.filter(({ path }) => path === file.new.path || path === file.old.path).length;
      const isDone = isViewed(file);
      if (isDone) viewed += 1;
      leaf.classList.toggle("is-viewed", isDone);
      redraw(leaf, [count, isDone], () => [
        isDone ? icon("check") : el("span.dot", { "data-change": changeOf(file) }),
        el("span.name", {}, file.name.split("/").at(-1)),
        count && el("span.comment-count", {}, icon("comment"), String(count)),
        !file.binary && lineCounts(file.added, file.removed),
      ]);
    }
    const total = this.leaves.size;
    redraw(this.progress, viewed, () => [
      el("progress", { value: viewed, max: total, "aria-label": "Viewed files" }),
      `${viewed} of ${total} viewed`,
    ]);
  }

  mark(file) {
    this.current?.removeAttribute("aria-current");
    this.current = this.leaves.get(file);
    this.current.setAttribute("aria-current", "true");
    this.current.scrollIntoView({ block: "nearest" });
  }

  filter() {
    const wanted = this.search.input.value.toLowerCase();
    for (const [file, leaf] of this.leaves) leaf.hidden = !file.name.toLowerCase().includes(wanted);
  }

  chooseFirst() {
    const [file] = [...this.leaves].find(([, leaf]) => !leaf.hidden) ?? [];
    if (!file) return;
    this.search.input.blur();
    this.choose(file);
  }

  /** Draw what a folder holds, in the order of the diff. */
  contents(folder) {
    return [...folder].map(([name, inside]) => {
      if (!(inside instanceof Map)) return this.leaf(inside);
      while (inside.size === 1 && [...inside.values()][0] instanceof Map) {
        const [[innerName, inner]] = inside;
        name += innerName;
        inside = inner;
      }
      const summary = el("summary", {}, icon("folder"), el("span.name", {}, name.slice(0, -1)));
      return el("details", { open: true }, summary, el("div.branches", {}, this.contents(inside)));
    });
  }

  leaf(file) {
    const leaf = el("button.leaf", { type: "button", title: file.name, onclick: () => this.choose(file) });
    this.leaves.set(file, leaf);
    return leaf;
  }
}

/** Sort files into maps, in which a folder's name ends in a slash. */
function nested(files) {
  const top = new Map();
  for (const file of files) {
    let folder = top;
    for (const name of file.name.split("/").slice(0, -1)) {
      if (!folder.has(`${name}/`)) folder.set(`${name}/`, new Map());
      folder = folder.get(`${name}/`);
    }
    folder.set(file.new.path, file);
  }
  return top;
}

function changeOf(file) {
  if (file.old.mode === "000000") return "added";
  if (file.new.mode === "000000") return "removed";
  return "changed";
}
