// One file's diff, which is fetched a page at a time as its end comes near the screen.

import { el, fill } from "../dom.js";
import { call } from "../server.js";
import { button } from "../widgets.js";
import { counted } from "../words.js";
import { sideBySide, unified } from "./lines.js";

const LINE_PIXELS = 20;
const MOST_RESERVED_LINES = 150; // as many as one page has

const loaders = new WeakMap();
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const entry of entries) {
      if (entry.isIntersecting) loaders.get(entry.target)();
    }
  },
  { scrollMargin: "400px" },
);

export class Diff {
  /** `ends` names the repository and the two commits. `loaded` is called after each page. */
  constructor(ends, file, { isSplit = false, isWhole = false, loaded = () => {} } = {}) {
    this.asked = { ...ends, old_path: file.old.path, path: file.new.path, whole: isWhole };
    this.file = file;
    this.draw = isSplit ? sideBySide : unified;
    this.loaded = loaded;
    this.next = 0;
    this.loading = null;
    this.hasFailed = false;
    this.lines = el("div.lines");
    this.rest = el("div.rest");
    this.element = el("div.diff", {}, this.lines, this.rest);

    // Room is kept for the lines, so that the files below do not count as near the screen.
    const expected = Math.min(file.added + file.removed + 4, MOST_RESERVED_LINES);
    this.rest.style.height = `${expected * LINE_PIXELS}px`;
    loaders.set(this.rest, () => this.load());
    nearScreen.observe(this.rest);
  }

  close() {
    nearScreen.unobserve(this.rest);
  }

  /** Fetch the next page, unless that is under way or there is none. */
  load() {
    if (this.next !== null) {
      this.loading ??= this.fetchPage().finally(() => (this.loading = null));
    }
    return this.loading;
  }

  async fetchPage() {
    nearScreen.unobserve(this.rest);
    const isFirst = this.next === 0;
    try {
      const [page, images] = await Promise.all([
        call("file", { ...this.asked, start: this.next }),
        isFirst && this.file.is_image && call("images", this.asked),
      ]);
      if (images) this.element.prepend(pictures(images));
      this.show(page, isFirst && !images);
    } catch (error) {
      this.hasFailed = true;
      fill(
        this.rest,
        `This could not be read: ${error.message}. `,
        button("Try again", () => this.load()),
      );
    }
    this.rest.style.height = "";
  }

  show(page, mayBeEmpty) {
    this.hasFailed = false;
    if (page.crlf && this.next === 0) this.lines.append(el("div.hunk", {}, "Every line ends in CRLF."));
    this.lines.append(...this.draw(page.rows));
    this.next = page.next;
    if (page.next !== null) {
      fill(
        this.rest,
        button(`Show the next of ${counted(page.total - page.next, "more line")}`, () => this.load()),
      );
      nearScreen.observe(this.rest);
    } else if (mayBeEmpty && !page.total) {
      fill(this.rest, this.file.binary ? "A binary file, which is not shown." : "No line has changed.");
    } else {
      this.rest.remove();
    }
    this.loaded();
  }
}

function pictures(images) {
  return el("div.pictures", {}, picture("Before", "removed", images.old), picture("After", "added", images.new));
}

function picture(label, kind, image) {
  if (!image) return null;
  const caption = el("figcaption", {}, `${label}: ${counted(image.bytes, "byte")}`);
  if (!image.address) return el(`figure.${kind}`, {}, el("p", {}, "Too large to show."), caption);
  const shown = el("img", {
    src: image.address,
    alt: label,
    onload: () => caption.append(`, ${shown.naturalWidth} × ${shown.naturalHeight}`),
    onerror: () => shown.replaceWith(el("p", {}, "This is not an image that the browser can show.")),
  });
  return el(`figure.${kind}`, {}, shown, caption);
}
